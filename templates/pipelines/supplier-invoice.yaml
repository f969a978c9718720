# Refuses duplicates, checks lines, totals and price drift, and stores an invoice's header and lines together.
slug: supplier-invoice
name: Supplier invoice
stores: [invoices, invoice-lines, supplier-prices]
commit: run
result: save_header
nodes:
  - {name: upload, type: upload}
  - name: extract
    type: extract
    config:
      schema: {type: object, required: [number, seller, total, lineItems]}

  - name: header
    type: transform
    config:
      value:
        # One spelling for each seller, so that a second copy is recognised however it was typed.
        seller: "{{ extract.payload.seller.taxId | default(extract.payload.seller.name | default(none)) | upper | replace(' ', '') }}"
        number: "{{ extract.payload.number | trim | upper }}"
        sign: "{{ extract.payload.sign | default(1) }}"
        issueDate: "{{ extract.payload.issueDate | default(none) }}"
        dueDate: "{{ extract.payload.dueDate | default(none) }}"
        currency: "{{ extract.payload.currency | default(none) }}"
        lineItemsTotal: "{{ extract.payload.lineItemsTotal | default(none) }}"
        netTotal: "{{ extract.payload.netTotal | default(none) }}"
        total: "{{ extract.payload.total }}"
        sumOfLines: "{{ extract.payload.lineItems | map(attribute='amount', default=0) | sum }}"
  - name: check_header
    type: validation
    config:
      rules:
        - {check: "{{ header.payload.number | default('') != '' }}", field: number, message: The invoice has no number}
        - {check: "{{ header.payload.seller | default('') != '' }}", field: seller, message: The invoice names no seller}
        - {check: "{{ header.payload.total is number }}", field: total, message: The invoice has no total}
        - if: "{{ extract.payload.lineItems | length > 0 and header.payload.lineItemsTotal is number }}"
          check: "{{ header.payload.sumOfLines == header.payload.lineItemsTotal }}"
          field: lineItemsTotal
          message: "The lines add up to {{ header.payload.sumOfLines }}, but the invoice says {{ header.payload.lineItemsTotal }}"
        # Without a stated sum of lines, a difference may be tax, freight or a discount.
        - if: "{{ extract.payload.lineItems | length > 0 and header.payload.lineItemsTotal is none }}"
          check: "{{ header.payload.sumOfLines in [header.payload.netTotal, header.payload.total] }}"
          severity: warning
          field: total
          message: "The lines add up to {{ header.payload.sumOfLines }}, which is neither the net total nor the total"
  - name: save_header
    type: store
    config:
      mode: set
      store: invoices
      key: "{{ header.payload.seller }} / {{ header.payload.number }}"
      value: "{{ header.payload }}"
      ifExists: fail

  - name: lines
    type: loop
    config: {source: "{{ extract.payload.lineItems }}", onError: report}
  - name: line
    type: transform
    parent: lines
    config:
      value:
        sku: "{{ lines.payload.item.sku | default('') | trim | upper }}"
        description: "{{ lines.payload.item.description | default(none) }}"
        quantity: "{{ lines.payload.item.quantity | default(none) }}"
        unit: "{{ lines.payload.item.unit | default(none) }}"
        # The price of one unit: an invoice may state it for 100, or for a dozen.
        price: >-
          {{ lines.payload.item.unitPrice / (lines.payload.item.baseQuantity | default(1) or 1)
          if lines.payload.item.unitPrice | default(none) is number else none }}
        adjustment: "{{ lines.payload.item.adjustment | default(0) }}"
        amount: "{{ lines.payload.item.amount | default(none) }}"
        sign: "{{ header.payload.sign }}"
        currency: "{{ header.payload.currency }}"
  - name: check_line
    type: validation
    parent: lines
    config:
      rules:
        # A warning only: valid invoices round their prices, and the stated amount is what counts.
        - if: "{{ line.payload.quantity is number and line.payload.price is number and line.payload.amount is number }}"
          check: "{{ line.payload.amount is near(line.payload.quantity * line.payload.price + line.payload.adjustment, 0.01) }}"
          severity: warning
          field: amount
          message: >-
            Quantity and price give {{ (line.payload.quantity * line.payload.price + line.payload.adjustment) | round(2) }},
            but the line says {{ line.payload.amount }}
  - name: save_line
    type: store
    parent: lines
    config: {mode: set, store: invoice-lines, key: "{{ save_header.payload.key }}", value: "{{ line.payload }}"}
  - name: last_price
    type: store
    parent: lines
    config:
      mode: get
      store: supplier-prices
      key: "{{ header.payload.seller }} / {{ line.payload.sku }} / {{ line.payload.currency | default('-') }}"
      path: price
      includePending: false
  - name: check_price
    type: validation
    parent: lines
    config:
      rules:
        - if: "{{ last_price.payload.found }}"
          check: "{{ line.payload.price is near(last_price.payload.value, '5%') }}"
          severity: warning
          field: unitPrice
          message: "{{ line.payload.sku }} costs {{ line.payload.price }}; last time it was {{ last_price.payload.value }}"
  - name: save_price
    type: store
    parent: lines
    config:
      mode: set
      store: supplier-prices
      key: "{{ header.payload.seller }} / {{ line.payload.sku }} / {{ line.payload.currency | default('-') }}"
      value: {price: "{{ line.payload.price }}", invoice: "{{ header.payload.number }}"}
edges:
  - {from: upload, to: extract}
  - {from: extract, to: header}
  - {from: header, to: check_header}
  - {from: check_header, to: save_header}
  - {from: save_header, to: lines}
  - {from: line, to: check_line}
  - {from: check_line, to: save_line}
  # Credits and free goods say nothing about what an article costs.
  - from: save_line
    to: last_price
    if: "{{ line.payload.sku != '' and line.payload.price | default(0) > 0 and line.payload.sign > 0 }}"
  - {from: last_price, to: check_price}
  - {from: check_price, to: save_price}
