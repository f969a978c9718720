# Matches each invoice line to its order line, and never lets more be billed than was ordered.
#
# Put the orders into the Store order-lines first, with POST /api/v1/stores/order-lines/entries:
#   [{"key": "PO-7 / 1", "value": {"quantity": 10, "unitPrice": 2.50, "currency": "EUR"}}]
# A key is the order number and the order line, in capitals. For invoices that name no order line, it ends in the SKU.
slug: purchase-order-match
name: Purchase-order match
stores: [order-lines, billed, matched-invoices]
commit: run
result: save_invoice
nodes:
  - {name: upload, type: upload}
  - name: extract
    type: extract
    config:
      schema: {type: object, required: [number, seller, orderNumber, lineItems]}

  - name: invoice
    type: transform
    config:
      value:
        seller: "{{ extract.payload.seller.taxId | default(extract.payload.seller.name | default('')) | upper | replace(' ', '') }}"
        number: "{{ extract.payload.number | default('') | trim | upper }}"
        order: "{{ extract.payload.orderNumber | default('') | trim | upper }}"
        sign: "{{ extract.payload.sign | default(1) }}"
        currency: "{{ extract.payload.currency | default(none) }}"
        sumOfLines: "{{ extract.payload.lineItems | map(attribute='amount', default=0) | sum }}"
        netTotal: "{{ extract.payload.netTotal | default(extract.payload.lineItemsTotal | default(none)) }}"
  - name: check_invoice
    type: validation
    config:
      rules:
        - {check: "{{ invoice.payload.number != '' }}", field: number, message: The invoice has no number}
        - {check: "{{ invoice.payload.seller != '' }}", field: seller, message: The invoice names no seller}
        - {check: "{{ invoice.payload.order != '' }}", field: orderNumber, message: The invoice names no order}
        - {check: "{{ extract.payload.lineItems | length > 0 }}", field: lineItems, message: The invoice has no lines to match}
        - if: "{{ invoice.payload.netTotal is number }}"
          check: "{{ invoice.payload.sign * (invoice.payload.netTotal - invoice.payload.sumOfLines) <= 0 }}"
          field: netTotal
          message: "The net total is {{ invoice.payload.netTotal }}, but only {{ invoice.payload.sumOfLines }} is on lines that can be matched"
  - name: save_invoice
    type: store
    config:
      mode: set
      store: matched-invoices
      key: "{{ invoice.payload.seller }} / {{ invoice.payload.number }}"
      value: "{{ invoice.payload }}"
      ifExists: fail

  # The Loop acts as if it ran alone: of two invoices that arrive at once, the later sees what the earlier billed.
  - name: lines
    type: loop
    config: {source: "{{ extract.payload.lineItems }}", onError: report}
  - name: line
    type: transform
    parent: lines
    config:
      value:
        key: "{{ invoice.payload.order }} / {{ lines.payload.item.orderLine | default(lines.payload.item.sku | default('')) | trim | upper }}"
        # A credit note gives back.
        quantity: "{{ invoice.payload.sign * lines.payload.item.quantity | default(0) }}"
        amount: "{{ invoice.payload.sign * lines.payload.item.amount | default(0) }}"
        invoice: "{{ save_invoice.payload.key }}"
  - name: ordered
    type: store
    parent: lines
    config: {mode: get, store: order-lines, key: "{{ line.payload.key }}"}
  - name: check_order
    type: validation
    parent: lines
    config:
      rules:
        - {check: "{{ ordered.payload.found }}", field: orderLine, message: "There is no order line {{ line.payload.key }}"}
        - check: "{{ lines.payload.item.quantity | default(none) is number and lines.payload.item.amount | default(none) is number }}"
          message: The line needs a quantity and an amount
        - if: "{{ ordered.payload.value.currency | default(none) is string and invoice.payload.currency is string }}"
          check: "{{ invoice.payload.currency == ordered.payload.value.currency }}"
          field: currency
          message: "The order is in {{ ordered.payload.value.currency }}, but the invoice in {{ invoice.payload.currency }}"
  # includePending counts this invoice's earlier lines too.
  - name: billed
    type: store
    parent: lines
    config: {mode: get, store: billed, key: "{{ line.payload.key }}", operation: sum, path: quantity, includePending: true}
  - name: check_line
    type: validation
    parent: lines
    config:
      rules:
        - check: "{{ billed.payload.value + line.payload.quantity <= ordered.payload.value.quantity }}"
          field: quantity
          message: >-
            {{ line.payload.key }}: {{ ordered.payload.value.quantity }} ordered, {{ billed.payload.value }} billed already,
            and this line bills {{ line.payload.quantity }}
        - check: "{{ billed.payload.value + line.payload.quantity >= 0 }}"
          field: quantity
          message: "{{ line.payload.key }}: this line credits {{ line.payload.quantity | abs }}, but only {{ billed.payload.value }} were billed"
        # Also for credits: one that gives back less than the ordered price would leave room to bill the goods twice.
        - check: "{{ line.payload.amount <= (line.payload.quantity * ordered.payload.value.unitPrice) | round(2) }}"
          field: amount
          message: >-
            {{ line.payload.key }}: the ordered price gives {{ (line.payload.quantity * ordered.payload.value.unitPrice) | round(2) }},
            but the line says {{ line.payload.amount }}
  - name: bill
    type: store
    parent: lines
    config: {mode: set, store: billed, key: "{{ line.payload.key }}", value: "{{ line.payload }}"}
edges:
  - {from: upload, to: extract}
  - {from: extract, to: invoice}
  - {from: invoice, to: check_invoice}
  - {from: check_invoice, to: save_invoice}
  - {from: save_invoice, to: lines}
  # A line of text alone bills nothing.
  - {from: line, to: ordered, if: "{{ line.payload.quantity != 0 or line.payload.amount != 0 }}"}
  - {from: ordered, to: check_order}
  - {from: check_order, to: billed}
  - {from: billed, to: check_line}
  - {from: check_line, to: bill}
