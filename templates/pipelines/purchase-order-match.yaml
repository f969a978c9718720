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
      # A number given as text, or an unknown kind, is refused by its place.
      schema:
        type: object
        required: [number, seller, orderNumber, lineItems]
        properties:
          kind: {enum: [invoice, creditNote, receipt, null]}
          sign: {enum: [1, -1, null]}
          total: &number {type: [number, "null"]}
          netTotal: *number
          taxTotal: *number
          lineItemsTotal: *number
          lineItems:
            type: array
            items:
              type: object
              properties: {quantity: *number, unitPrice: *number, baseQuantity: *number, adjustment: *number, amount: *number}

  - name: invoice
    type: transform
    config:
      value:
        # A second copy is recognised whatever its capitals, spaces, hyphens, dots and slashes, so 1-12 and 11-2 count as one number.
        # It is not recognised if only one of the two states the tax id.
        seller: >-
          {{ (extract.payload.seller.taxId | default('') | trim or extract.payload.seller.name | default(''))
          | upper | split | join | replace('-', '') | replace('.', '') | replace('/', '') }}
        bareNumber: "{{ extract.payload.number | default('') | upper | split | join | replace('-', '') | replace('.', '') | replace('/', '') }}"
        number: "{{ extract.payload.number | default('') | trim | upper }}"
        order: "{{ extract.payload.orderNumber | default('') | trim | upper }}"
        sign: "{{ -1 if extract.payload.kind | default('') == 'creditNote' else extract.payload.sign | default(1) }}"
        currency: "{{ extract.payload.currency | default('') | trim | upper or none }}"
        sumOfLines: "{{ extract.payload.lineItems | map(attribute='amount', default=0) | sum }}"
        lineItemsTotal: "{{ extract.payload.lineItemsTotal | default(none) }}"
        netTotal: "{{ extract.payload.netTotal | default(extract.payload.lineItemsTotal | default(none)) }}"
        taxTotal: "{{ extract.payload.taxTotal | default(none) }}"
        netAndTax: >-
          {{ extract.payload.netTotal + extract.payload.taxTotal
          if extract.payload.netTotal | default(none) is number and extract.payload.taxTotal | default(none) is number else none }}
        total: "{{ extract.payload.total | default(none) }}"
  - name: check_invoice
    type: validation
    config:
      rules:
        - {check: "{{ invoice.payload.bareNumber != '' }}", field: number, message: The invoice has no number}
        - {check: "{{ invoice.payload.seller != '' }}", field: seller, message: The invoice names no seller}
        - {check: "{{ invoice.payload.order != '' }}", field: orderNumber, message: The invoice names no order}
        - {check: "{{ extract.payload.lineItems | length > 0 }}", field: lineItems, message: The invoice has no lines to match}
        # This refuses freight outside the lines, and a credit note that takes a discount off their sum.
        - if: "{{ invoice.payload.netTotal is number }}"
          check: "{{ invoice.payload.sign * (invoice.payload.netTotal - invoice.payload.sumOfLines) <= 0 }}"
          field: netTotal
          message: "The net total is {{ invoice.payload.netTotal }}, but the lines that can be matched add up to {{ invoice.payload.sumOfLines }}"
        # Tax, freight or a discount may lie between lines and total. Warn if that is over half, or if no stated sum confirms the lines.
        - if: "{{ extract.payload.lineItems | length > 0 and invoice.payload.total is number }}"
          check: >-
            {{ invoice.payload.total is near(invoice.payload.lineItemsTotal | default(invoice.payload.sumOfLines), '50%')
            and (invoice.payload.lineItemsTotal is number or invoice.payload.sumOfLines
            in [invoice.payload.netTotal, invoice.payload.total, invoice.payload.total - invoice.payload.taxTotal | default(0)]) }}
          severity: warning
          field: total
          message: "The lines add up to {{ invoice.payload.sumOfLines }}, which does not explain the total of {{ invoice.payload.total }}"
        # Rounding may explain up to 1.00. More may be a tip or freight, but only in an extractor's reading.
        - if: >-
            {{ invoice.payload.netAndTax is number and invoice.payload.total is number
            and (invoice.payload.total is near(invoice.payload.netAndTax, 1) or extract.metadata.format in ['textract', 'azure', 'documentai']) }}
          check: "{{ invoice.payload.total is near(invoice.payload.netAndTax, 0.01) }}"
          severity: warning
          field: total
          message: "Net total and tax give {{ invoice.payload.netAndTax }}, but the total is {{ invoice.payload.total }}"
        - if: "{{ invoice.payload.netAndTax is number and invoice.payload.total is number }}"
          check: "{{ invoice.payload.total is near(invoice.payload.netAndTax, 1) or extract.metadata.format in ['textract', 'azure', 'documentai'] }}"
          field: total
          message: "Net total and tax give {{ invoice.payload.netAndTax }}, but the total is {{ invoice.payload.total }}"
        - check: "{{ extract.payload.typeCode | default('') | string != '384' }}"
          severity: warning
          field: precedingInvoice
          message: "This corrects {{ extract.payload.precedingInvoice | default('an earlier invoice') }}, which still counts if it was stored: revert its run"
  - name: save_invoice
    type: store
    config:
      mode: set
      store: matched-invoices
      # A credit note may bear the number of its invoice.
      key: "{{ invoice.payload.seller }} / {{ 'creditNote' if invoice.payload.sign < 0 else 'invoice' }} / {{ invoice.payload.bareNumber }}"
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
        key: >-
          {{ invoice.payload.order }} /
          {{ (lines.payload.item.orderLine | default('') | trim or lines.payload.item.sku | default('') | trim) | upper }}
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
          check: "{{ invoice.payload.currency == ordered.payload.value.currency | upper }}"
          field: currency
          message: "The order is in {{ ordered.payload.value.currency }}, but the invoice in {{ invoice.payload.currency }}"
  # includePending counts this invoice's earlier lines too.
  - name: billed
    type: store
    parent: lines
    config: {mode: get, store: billed, key: "{{ line.payload.key }}", operation: sum, path: quantity, includePending: true}
  - name: charged
    type: store
    parent: lines
    config: {mode: get, store: billed, key: "{{ line.payload.key }}", operation: sum, path: amount, includePending: true}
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
        # A credit may give back less than the ordered price only if what stays billed is within that price, as after a discount.
        # Any other would leave room to bill the goods twice.
        - check: >-
            {{ line.payload.amount <= (line.payload.quantity * ordered.payload.value.unitPrice) | round(2)
            or line.payload.quantity < 0 and charged.payload.value + line.payload.amount
            <= ((billed.payload.value + line.payload.quantity) * ordered.payload.value.unitPrice) | round(2) }}
          field: amount
          message: >-
            {{ line.payload.key }}: the ordered price gives {{ (line.payload.quantity * ordered.payload.value.unitPrice) | round(2) }},
            but the line says {{ line.payload.amount }}
        - if: "{{ invoice.payload.sign < 0 }}"
          check: "{{ line.payload.quantity <= 0 }}"
          severity: warning
          field: quantity
          message: "{{ line.payload.key }}: a negative quantity on a credit note counts as billed"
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
  - {from: billed, to: charged}
  - {from: charged, to: check_line}
  - {from: check_line, to: bill}
