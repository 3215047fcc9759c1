openapi: 3.1.0
info:
  title: Shop
  version: 1.0.0
  description: A wholesaler of coffee and tea, with prices in euros. `gateway demo --serve 8000` runs it.
servers:
  - url: http://127.0.0.1:8000
security:
  - apiKey: []
tags: [{name: orders}, {name: products}, {name: customers}]

paths:
  /orders/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getOrder
      tags: [orders]
      summary: Get an order by its id, with its shipping status
      responses:
        "200": {$ref: "#/components/responses/Order"}
        4XX: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteOrder
      tags: [orders]
      summary: Delete a cancelled order for good
      responses:
        "204": {description: Deleted}
        4XX: {$ref: "#/components/responses/Refusal"}

  /orders:
    get:
      operationId: listOrders
      tags: [orders]
      summary: List all orders, with optional filters
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - {name: customer_id, in: query, schema: {type: integer}}
        - {name: page, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: Up to five orders, oldest first. A `Link` header names the next page.
          content:
            application/json:
              schema:
                type: object
                required: [orders, total, next_page]
                properties:
                  orders: {type: array, items: {$ref: "#/components/schemas/Order"}}
                  total: {type: integer, description: Matching orders on all pages}
                  next_page: {type: [integer, "null"]}
        4XX: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: createOrder
      tags: [orders]
      summary: Place a new order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [customer_id, product_id, quantity]
              additionalProperties: false
              properties:
                customer_id: {type: integer}
                product_id: {type: integer}
                quantity: {type: integer, minimum: 1, maximum: 1000}
            example: {customer_id: 1, product_id: 2, quantity: 3}
      responses:
        "201": {$ref: "#/components/responses/Order"}
        4XX: {$ref: "#/components/responses/Refusal"}

  /orders/{id}/cancel:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: cancelOrder
      tags: [orders]
      summary: Cancel a pending order
      responses:
        "200": {$ref: "#/components/responses/Order"}
        4XX: {$ref: "#/components/responses/Refusal"}

  /products:
    get:
      operationId: listProducts
      tags: [products]
      summary: List products, to find a price or stock by name
      responses:
        "200":
          description: Every product
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Product"}}
        4XX: {$ref: "#/components/responses/Refusal"}

  /products/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getProduct
      tags: [products]
      summary: Get a product by its id
      responses:
        "200": {$ref: "#/components/responses/Product"}
        4XX: {$ref: "#/components/responses/Refusal"}
    patch:
      operationId: updateProduct
      tags: [products]
      summary: Change a product's price or stock
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                price: {type: number, minimum: 0, maximum: 10000}
                stock: {type: integer, minimum: 0}
      responses:
        "200": {$ref: "#/components/responses/Product"}
        4XX: {$ref: "#/components/responses/Refusal"}

  /customers:
    get:
      operationId: findCustomers
      tags: [customers]
      summary: Search customers by name
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}, example: Harbour}
      responses:
        "200":
          description: The customers whose name contains the text, in any case
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/CustomerName"}}
        4XX: {$ref: "#/components/responses/Refusal"}

  /customers/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getCustomer
      tags: [customers]
      summary: Get one customer's city, email and card
      responses:
        "200":
          description: The customer
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Customer"}
        4XX: {$ref: "#/components/responses/Refusal"}

components:
  securitySchemes:
    apiKey: {type: apiKey, in: header, name: X-API-Key}

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: integer}}

  responses:
    Order:
      description: The order
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Order"}
    Product:
      description: The product
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Product"}
    Refusal:
      description: A wrong key (401), an unknown id (404), a conflict with the current state (409) or bad input (422)
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}

  schemas:
    Status: {type: string, enum: [pending, shipped, delivered, cancelled]}
    Order:
      type: object
      required: [id, status, customer_id, product_id, quantity, total_price]
      properties:
        id: {type: integer}
        status: {$ref: "#/components/schemas/Status"}
        customer_id: {type: integer}
        product_id: {type: integer}
        quantity: {type: integer}
        total_price: {type: number}
    Product:
      type: object
      required: [id, name, price, stock]
      properties:
        id: {type: integer}
        name: {type: string}
        price: {type: number}
        stock: {type: integer}
    CustomerName:
      type: object
      required: [id, name]
      properties:
        id: {type: integer}
        name: {type: string}
    Customer:
      allOf:
        - $ref: "#/components/schemas/CustomerName"
        - required: [city, email, card_number]
          properties:
            city: {type: string}
            email: {type: string}
            card_number: {type: string}
