"""What the shop keeps, what it accepts, and the records that it opens with."""

from typing import Annotated, Literal, TypeAlias

from msgspec import UNSET, Meta, Struct, UnsetType

Status: TypeAlias = Literal["pending", "shipped", "delivered", "cancelled"]
Positive: TypeAlias = Annotated[int, Meta(ge=1)]


class Product(Struct):
    id: int
    name: str
    price: float
    stock: int

    def price_of(self, quantity: int) -> float:
        return round(self.price * quantity, 2)


class Customer(Struct):
    id: int
    name: str
    city: str
    email: str
    card_number: str


class Order(Struct):
    id: int
    status: Status
    customer_id: int
    product_id: int
    quantity: int
    total_price: float


class OrderQuery(Struct):
    status: Status | None = None
    customer_id: int | None = None
    page: Positive = 1


class CustomerQuery(Struct):
    name: str


class NewOrder(Struct, forbid_unknown_fields=True):
    customer_id: int
    product_id: int
    quantity: Annotated[int, Meta(ge=1, le=1000)]


class ProductChange(Struct, forbid_unknown_fields=True):
    price: Annotated[float, Meta(ge=0, le=10_000)] | UnsetType = UNSET
    stock: Annotated[int, Meta(ge=0)] | UnsetType = UNSET


def opening_products() -> dict[int, Product]:
    products = [
        Product(1, "Espresso beans", 18.5, 120),
        Product(2, "Green tea", 9.0, 45),
        Product(3, "Paper filters", 4.25, 300),
        Product(4, "Milk jug", 14.0, 0),
        Product(5, "Hand grinder", 62.0, 8),
    ]
    return {product.id: product for product in products}


def opening_customers() -> dict[int, Customer]:
    customers = [
        Customer(1, "Harbour Cafe", "Lisbon", "orders@harbour.example", "0000-1111-1111-1111"),
        Customer(2, "Corner Bakery", "Dublin", "orders@corner.example", "0000-2222-2222-2222"),
        Customer(3, "Station Hotel", "Vienna", "orders@station.example", "0000-3333-3333-3333"),
        Customer(4, "Garden Cafe", "Utrecht", "orders@garden.example", "0000-4444-4444-4444"),
    ]
    return {customer.id: customer for customer in customers}


def opening_orders() -> dict[int, Order]:
    rows: list[tuple[Status, int, int, int]] = [  # status, customer, product, quantity
        ("delivered", 1, 1, 10),
        ("delivered", 2, 3, 20),
        ("cancelled", 3, 4, 2),
        ("delivered", 4, 2, 6),
        ("delivered", 3, 1, 25),
        ("shipped", 2, 2, 4),
        ("shipped", 1, 5, 2),
        ("pending", 3, 3, 40),
        ("shipped", 4, 1, 5),
        ("pending", 1, 2, 3),
        ("pending", 2, 1, 8),
        ("pending", 3, 5, 1),
    ]
    products = opening_products()
    return {
        number: Order(number, status, customer, product, quantity, products[product].price_of(quantity))
        for number, (status, customer, product, quantity) in enumerate(rows, start=1)
    }
