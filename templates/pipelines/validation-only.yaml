# Checks an invoice and stores nothing: a gate for scripts, where `lineloop run` exits with 1 if it fails.
slug: validation-only
name: Validation only
result: extract
nodes:
  - {name: upload, type: upload}
  - name: extract
    type: extract
    config:
      # A number given as text, or an unknown kind, is refused by its place.
      schema:
        type: object
        required: [lineItems]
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
        number: "{{ extract.payload.number | default('') | trim }}"
        seller: "{{ extract.payload.seller.taxId | default('') | trim or extract.payload.seller.name | default('') | trim }}"
        issueDate: "{{ extract.payload.issueDate | default('') | trim }}"
        sign: "{{ -1 if extract.payload.kind | default('') == 'creditNote' else extract.payload.sign | default(1) }}"
        lineItemsTotal: "{{ extract.payload.lineItemsTotal | default(none) }}"
        netTotal: "{{ extract.payload.netTotal | default(none) }}"
        taxTotal: "{{ extract.payload.taxTotal | default(none) }}"
        total: "{{ extract.payload.total | default(none) }}"
        sumOfLines: "{{ extract.payload.lineItems | map(attribute='amount', default=0) | sum }}"

  - name: lines
    type: loop
    config: {source: "{{ extract.payload.lineItems }}", onError: report}
  - name: line
    type: transform
    parent: lines
    config:
      value:
        amount: "{{ lines.payload.item.amount | default(none) }}"
        expected: >-
          {{ lines.payload.item.quantity * lines.payload.item.unitPrice / (lines.payload.item.baseQuantity | default(1) or 1)
          + lines.payload.item.adjustment | default(0)
          if lines.payload.item.quantity | default(none) is number and lines.payload.item.unitPrice | default(none) is number
          else none }}
  - name: check_line
    type: validation
    parent: lines
    config:
      rules:
        - if: "{{ line.payload.expected is number }}"
          check: "{{ line.payload.amount is number }}"
          field: amount
          message: The line has a quantity and a price, but no amount
        - if: "{{ line.payload.expected is number and line.payload.amount is number }}"
          check: "{{ line.payload.amount is near(line.payload.expected, 0.01) }}"
          severity: warning
          field: amount
          message: "Quantity and price give {{ line.payload.expected | round(2) }}, but the line says {{ line.payload.amount }}"

  - name: check_header
    type: validation
    config:
      rules:
        - {check: "{{ invoice.payload.number != '' }}", field: number, message: The invoice has no number}
        - {check: "{{ invoice.payload.seller != '' }}", field: seller, message: The invoice names no seller}
        - {check: "{{ invoice.payload.issueDate != '' }}", field: issueDate, message: The invoice has no date}
        - {check: "{{ invoice.payload.total is number }}", field: total, message: The invoice has no total}
        - if: "{{ extract.payload.lineItems | length > 0 and invoice.payload.lineItemsTotal is number }}"
          check: "{{ invoice.payload.sumOfLines == invoice.payload.lineItemsTotal }}"
          field: lineItemsTotal
          message: "The lines add up to {{ invoice.payload.sumOfLines }}, but the invoice says {{ invoice.payload.lineItemsTotal }}"
        - if: "{{ invoice.payload.netTotal is number and invoice.payload.taxTotal is number and invoice.payload.total is number }}"
          check: "{{ invoice.payload.total is near(invoice.payload.netTotal + invoice.payload.taxTotal, 0.01) }}"
          field: total
          message: "Net total and tax give {{ invoice.payload.netTotal + invoice.payload.taxTotal }}, but the total is {{ invoice.payload.total }}"
        # Tax, freight or a discount may lie between lines and total. Warn if that is over half, or if no stated sum confirms the lines.
        - if: "{{ extract.payload.lineItems | length > 0 and invoice.payload.total is number }}"
          check: >-
            {{ invoice.payload.total is near(invoice.payload.lineItemsTotal | default(invoice.payload.sumOfLines), '50%')
            and (invoice.payload.lineItemsTotal is number or invoice.payload.sumOfLines
            in [invoice.payload.netTotal, invoice.payload.total, invoice.payload.total - invoice.payload.taxTotal | default(0)]) }}
          severity: warning
          field: total
          message: "The lines add up to {{ invoice.payload.sumOfLines }}, which does not explain the total of {{ invoice.payload.total }}"
        - if: "{{ invoice.payload.sign < 0 }}"
          check: "{{ invoice.payload.total | default(0) >= 0 }}"
          severity: warning
          field: total
          message: A credit note with a negative total counts as a charge
edges:
  - {from: upload, to: extract}
  - {from: extract, to: invoice}
  - {from: invoice, to: lines}
  - {from: line, to: check_line}
  # One run reports everything: the header is checked even if a line is bad.
  - {from: lines, to: check_header, when: always}
