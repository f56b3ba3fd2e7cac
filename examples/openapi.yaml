# A small API for the recipe in docs/tools.md.
openapi: 3.1.0
info: {title: Shop, version: "1"}
paths:
  /orders/{id}:
    get:
      operationId: getOrder
      summary: Look up one order.
      parameters:
        - $ref: "#/components/parameters/OrderId"
        - {name: items, in: query, description: Whether to list its items., schema: {type: boolean}}
      responses:
        "200": {description: The order.}
  /orders/{id}/refunds:
    parameters:
      - $ref: "#/components/parameters/OrderId"
    post:
      operationId: refundOrder
      summary: Pay back some or all of an order.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Refund"}
      responses:
        "201": {description: The refund.}
components:
  parameters:
    OrderId: {name: id, in: path, required: true, description: Such as A-17., schema: {type: string}}
  schemas:
    Refund:
      type: object
      properties:
        dollars: {type: integer, minimum: 1}
      required: [dollars]
