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
      # A number given as text, or an unknown kind, is refused by its place.
      schema:
        type: object
        required: [number, seller, total, lineItems]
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

  - name: header
    type: transform
    config:
      value:
        # A second copy is recognised whatever its capitals, spaces, hyphens, dots and slashes, so 1-12 and 11-2 count as one number.
        # It is not recognised if only one of the two states the tax id.
        seller: >-
          {{ (extract.payload.seller.taxId | default('') | trim or extract.payload.seller.name | default(''))
          | upper | split | join | replace('-', '') | replace('.', '') | replace('/', '') }}
        bareNumber: "{{ extract.payload.number | default('') | upper | split | join | replace('-', '') | replace('.', '') | replace('/', '') }}"
        number: "{{ extract.payload.number | trim | upper }}"
        sign: "{{ -1 if extract.payload.kind | default('') == 'creditNote' else extract.payload.sign | default(1) }}"
        issueDate: "{{ extract.payload.issueDate | default(none) }}"
        dueDate: "{{ extract.payload.dueDate | default(none) }}"
        currency: "{{ extract.payload.currency | default('') | trim | upper or none }}"
        lineItemsTotal: "{{ extract.payload.lineItemsTotal | default(none) }}"
        netTotal: "{{ extract.payload.netTotal | default(none) }}"
        taxTotal: "{{ extract.payload.taxTotal | default(none) }}"
        netAndTax: >-
          {{ extract.payload.netTotal + extract.payload.taxTotal
          if extract.payload.netTotal | default(none) is number and extract.payload.taxTotal | default(none) is number else none }}
        total: "{{ extract.payload.total }}"
        sumOfLines: "{{ extract.payload.lineItems | map(attribute='amount', default=0) | sum }}"
  - name: check_header
    type: validation
    config:
      rules:
        - {check: "{{ header.payload.bareNumber != '' }}", field: number, message: The invoice has no number}
        - {check: "{{ header.payload.seller != '' }}", field: seller, message: The invoice names no seller}
        - {check: "{{ header.payload.total is number }}", field: total, message: The invoice has no total}
        - if: "{{ extract.payload.lineItems | length > 0 and header.payload.lineItemsTotal is number }}"
          check: "{{ header.payload.sumOfLines == header.payload.lineItemsTotal }}"
          field: lineItemsTotal
          message: "The lines add up to {{ header.payload.sumOfLines }}, but the invoice says {{ header.payload.lineItemsTotal }}"
        # Tax, freight or a discount may lie between lines and total. Warn if that is over half, or if no stated sum confirms the lines.
        - if: "{{ extract.payload.lineItems | length > 0 and header.payload.total is number }}"
          check: >-
            {{ header.payload.total is near(header.payload.lineItemsTotal | default(header.payload.sumOfLines), '50%')
            and (header.payload.lineItemsTotal is number or header.payload.sumOfLines
            in [header.payload.netTotal, header.payload.total, header.payload.total - header.payload.taxTotal | default(0)]) }}
          severity: warning
          field: total
          message: "The lines add up to {{ header.payload.sumOfLines }}, which does not explain the total of {{ header.payload.total }}"
        # Rounding may explain up to 1.00. More may be a tip or freight, but only in an extractor's reading.
        - if: >-
            {{ header.payload.netAndTax is number and header.payload.total is number
            and (header.payload.total is near(header.payload.netAndTax, 1) or extract.metadata.format in ['textract', 'azure', 'documentai']) }}
          check: "{{ header.payload.total is near(header.payload.netAndTax, 0.01) }}"
          severity: warning
          field: total
          message: "Net total and tax give {{ header.payload.netAndTax }}, but the total is {{ header.payload.total }}"
        - if: "{{ header.payload.netAndTax is number and header.payload.total is number }}"
          check: "{{ header.payload.total is near(header.payload.netAndTax, 1) or extract.metadata.format in ['textract', 'azure', 'documentai'] }}"
          field: total
          message: "Net total and tax give {{ header.payload.netAndTax }}, but the total is {{ header.payload.total }}"
        - if: "{{ header.payload.sign < 0 }}"
          check: "{{ header.payload.total | default(0) >= 0 }}"
          severity: warning
          field: total
          message: A credit note with a negative total counts as a charge
        - check: "{{ extract.payload.typeCode | default('') | string != '384' }}"
          severity: warning
          field: precedingInvoice
          message: "This corrects {{ extract.payload.precedingInvoice | default('an earlier invoice') }}, which still counts if it was stored: revert its run"
  - name: save_header
    type: store
    config:
      mode: set
      store: invoices
      # A credit note may bear the number of its invoice.
      key: "{{ header.payload.seller }} / {{ 'creditNote' if header.payload.sign < 0 else 'invoice' }} / {{ header.payload.bareNumber }}"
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
