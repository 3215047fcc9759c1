"""A tool for the demo shop that wraps two endpoints. Load it with `python_tools` in config.yaml."""

from typing import Annotated, Any, Literal

from gateway import Context, ToolError, tool


@tool(read_only=True)
async def orders_of_customer(
    name: Annotated[str, "The customer's name, or a part of it"],
    context: Context,
    status: Literal["pending", "shipped", "delivered", "cancelled"] | None = None,
) -> dict[str, Any]:
    """List all the orders of a customer who is known by name."""
    customers = await context.call("findCustomers", {"name": name})
    if not customers.ok:
        raise ToolError(f"The customer could not be looked up. {customers.error}")
    if not customers.data:
        raise ToolError(f"No customer is named {name!r}.")
    if len(customers.data) > 1:
        names = ", ".join(customer["name"] for customer in customers.data)
        raise ToolError(f"Several customers match: {names}. Ask which one is meant.")
    customer = customers.data[0]

    orders = await context.call(
        "listOrders", {"customer_id": customer["id"], "status": status}, all_pages=True
    )
    if not orders.ok or "incomplete" in orders.facts:
        raise ToolError(f"The orders could not all be read. {orders.error or orders.facts['incomplete']}")
    return {"customer": customer, "orders": orders.data}
