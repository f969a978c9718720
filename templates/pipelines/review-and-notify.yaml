# Has a person review an invoice that looks odd, stores it, calls your system back, and emails you if it fails.
#
# Fill in `notify` to turn the callback and the email on.
slug: review-and-notify
name: Review and notify
stores: [approved-invoices, approved-lines]
commit: run
result: save_invoice
nodes:
  - {name: upload, type: upload}
  - name: notify
    type: transform
    config:
      value:
        callbackUrl: null   # where each stored invoice is posted
        failureEmail: null  # who hears of a failure
  - name: extract
    type: extract
    config:
      schema: {type: object, required: [lineItems]}

  # First look: whatever is odd is a warning, and any warning, Extract's too, brings in a person.
  - name: screen
    type: validation
    config:
      rules:
        - check: "{{ extract.payload.number | default('') | trim != '' }}"
          field: number
          severity: warning
          message: The invoice has no number
        - check: "{{ (extract.payload.seller.taxId | default('') ~ extract.payload.seller.name | default('')) | trim != '' }}"
          field: seller
          severity: warning
          message: The invoice names no seller
        - check: "{{ extract.payload.total | default(none) is number }}"
          field: total
          severity: warning
          message: The invoice has no total
        - {check: "{{ extract.payload.netTotal | default(0) is number }}", field: netTotal, severity: warning, message: The net total is no number}
        - {check: "{{ extract.payload.taxTotal | default(0) is number }}", field: taxTotal, severity: warning, message: The tax is no number}
        - check: >-
            {{ extract.payload.total is near(extract.payload.netTotal + extract.payload.taxTotal, 0.01) }}
          if: >-
            {{ extract.payload.total | default(none) is number and extract.payload.netTotal | default(none) is number
            and extract.payload.taxTotal | default(none) is number }}
          field: total
          severity: warning
          message: "Net and tax add up to {{ extract.payload.netTotal + extract.payload.taxTotal }}"
        - check: "{{ extract.payload.total >= 0 }}"
          if: >-
            {{ extract.payload.total | default(none) is number
            and (extract.payload.kind | default('') == 'creditNote' or extract.payload.sign | default(1) == -1) }}
          field: total
          severity: warning
          message: A credit note with a negative total counts as a charge
        - check: "{{ extract.payload.typeCode | default('') | string != '384' }}"
          field: precedingInvoice
          severity: warning
          message: "This corrects {{ extract.payload.precedingInvoice | default('an earlier invoice') }}, which still counts if it was stored: revert its run"
  - name: screen_lines
    type: loop
    config: {source: "{{ extract.payload.lineItems }}"}
  - name: screened
    type: transform
    parent: screen_lines
    config:
      value:
        amount: "{{ screen_lines.payload.item.amount | default(none) }}"
        computed: >-
          {{ screen_lines.payload.item.quantity * screen_lines.payload.item.unitPrice
          / (screen_lines.payload.item.baseQuantity | default(1) or 1) + screen_lines.payload.item.adjustment | default(0)
          if screen_lines.payload.item.quantity | default(none) is number
          and screen_lines.payload.item.unitPrice | default(none) is number
          and screen_lines.payload.item.baseQuantity | default(1) is number
          and screen_lines.payload.item.adjustment | default(0) is number else none }}
  - name: screen_line
    type: validation
    parent: screen_lines
    config:
      rules:
        - check: "{{ screened.payload.amount is number }}"
          field: amount
          severity: warning
          message: The line has no amount
        - check: >-
            {{ screen_lines.payload.item.quantity | default(0) is number and screen_lines.payload.item.unitPrice | default(0) is number
            and screen_lines.payload.item.baseQuantity | default(0) is number and screen_lines.payload.item.adjustment | default(0) is number }}
          severity: warning
          message: A quantity, the price or the adjustment is no number
        - check: "{{ screened.payload.amount is near(screened.payload.computed, 0.01) }}"
          if: "{{ screened.payload.amount is number and screened.payload.computed is number }}"
          field: amount
          severity: warning
          message: "Quantity and price give {{ screened.payload.computed | round(2) }}"
  - name: first_sums
    type: transform
    config:
      value:
        stated: "{{ extract.payload.lineItemsTotal | default(none) }}"
        added: "{{ screen_lines.payload.outputs | selectattr('screened.amount', 'number') | sum('screened.amount') }}"
  - name: screen_sums
    type: validation
    config:
      rules:
        - check: "{{ first_sums.payload.added == first_sums.payload.stated }}"
          if: "{{ screen_lines.metadata.itemCount > 0 and first_sums.payload.stated is not none }}"
          field: lineItemsTotal
          severity: warning
          message: "The lines add up to {{ first_sums.payload.added }}"
        # Tax, freight or a discount may lie between lines and total. Warn if that is over half, or if no stated sum confirms the lines.
        - check: >-
            {{ extract.payload.total is near(first_sums.payload.stated | default(first_sums.payload.added), '50%')
            and (first_sums.payload.stated is number or first_sums.payload.added
            in [extract.payload.netTotal | default(none), extract.payload.total, extract.payload.total - extract.payload.taxTotal | default(0)]) }}
          if: >-
            {{ screen_lines.metadata.itemCount > 0 and extract.payload.total | default(none) is number
            and first_sums.payload.stated | default(0) is number and extract.payload.taxTotal | default(0) is number }}
          field: total
          severity: warning
          message: "The lines add up to {{ first_sums.payload.added }}, which does not explain the total"

  - name: review
    type: review
    config:
      value: "{{ extract.payload }}"
      if: "{{ run.findings | length > 0 }}"
      instructions: Compare the marked values with the document. Correct them, or reject the invoice.

  # Only the review's payload is stored, and it is checked again: people mistype, too.
  # Figures that the reviewer was warned of, and approved as they were, need not add up.
  - name: invoice
    type: transform
    config:
      value:
        # A second copy is recognised whatever its capitals, spaces, hyphens, dots and slashes, so 1-12 and 11-2 count as one number.
        # It is not recognised if only one of the two states the tax id.
        seller: >-
          {{ (review.payload.seller.taxId | default('') | trim or review.payload.seller.name | default(''))
          | upper | split | join | replace('-', '') | replace('.', '') | replace('/', '') }}
        bareNumber: "{{ review.payload.number | default('') | upper | split | join | replace('-', '') | replace('.', '') | replace('/', '') }}"
        number: "{{ review.payload.number | default('') | string | trim | upper }}"
        kind: "{{ review.payload.kind | default('') or ('creditNote' if review.payload.sign | default(1) == -1 else 'invoice') }}"
        currency: "{{ review.payload.currency | default(none) }}"
        netTotal: "{{ review.payload.netTotal | default(none) }}"
        taxTotal: "{{ review.payload.taxTotal | default(none) }}"
        total: "{{ review.payload.total | default(none) }}"
        approvedBy: "{{ review.metadata.decidedBy }}"
  - name: check
    type: validation
    config:
      value: "{{ review.payload }}"
      schema:
        properties:
          netTotal: &number {type: [number, "null"]}
          taxTotal: *number
          lineItemsTotal: *number
          lineItems: {items: {properties: {quantity: *number, unitPrice: *number, baseQuantity: *number, adjustment: *number}}}
      rules:
        - {check: "{{ invoice.payload.bareNumber != '' }}", field: number, message: The invoice has no number}
        - {check: "{{ invoice.payload.seller != '' }}", field: seller, message: The invoice names no seller}
        - {check: "{{ invoice.payload.total is number }}", field: total, message: The total is no number}
        - check: "{{ invoice.payload.total is near(invoice.payload.netTotal + invoice.payload.taxTotal, 0.01) }}"
          if: >-
            {{ invoice.payload.total is number and invoice.payload.netTotal is number and invoice.payload.taxTotal is number
            and [invoice.payload.total, invoice.payload.netTotal, invoice.payload.taxTotal]
            != [extract.payload.total | default(none), extract.payload.netTotal | default(none), extract.payload.taxTotal | default(none)] }}
          field: total
          message: "Net and tax add up to {{ invoice.payload.netTotal + invoice.payload.taxTotal }}"
  - name: save_invoice
    type: store
    config:
      mode: set
      store: approved-invoices
      key: "{{ invoice.payload.seller }} / {{ invoice.payload.kind }} / {{ invoice.payload.bareNumber }}"
      value: "{{ invoice.payload }}"
      ifExists: fail
  - name: lines
    type: loop
    config: {source: "{{ review.payload.lineItems }}", onError: report}
  - name: line
    type: transform
    parent: lines
    config:
      value:
        isEdited: "{{ review.metadata.edited and lines.payload.item not in extract.payload.lineItems }}"
        amount: "{{ lines.payload.item.amount | default(none) }}"
        computed: >-
          {{ lines.payload.item.quantity * lines.payload.item.unitPrice
          / (lines.payload.item.baseQuantity | default(1) or 1) + lines.payload.item.adjustment | default(0)
          if lines.payload.item.quantity | default(none) is not none
          and lines.payload.item.unitPrice | default(none) is not none else none }}
  - name: check_line
    type: validation
    parent: lines
    config:
      rules:
        - check: "{{ line.payload.amount is number }}"
          if: "{{ line.payload.isEdited or line.payload.amount is not none }}"
          field: amount
          message: The amount is no number
        - check: "{{ line.payload.amount is near(line.payload.computed, 0.01) }}"
          if: "{{ line.payload.isEdited and line.payload.amount is number and line.payload.computed is number }}"
          field: amount
          message: "Quantity and price give {{ line.payload.computed | round(2) }}"
  - name: save_line
    type: store
    parent: lines
    config:
      mode: set
      store: approved-lines
      key: "{{ save_invoice.payload.key }}"
      value: "{{ lines.payload.item }}"
  - name: sums
    type: transform
    config:
      value:
        stated: "{{ review.payload.lineItemsTotal | default(none) }}"
        added: "{{ lines.payload.outputs | selectattr('line.amount', 'number') | sum('line.amount') }}"
  - name: check_sums
    type: validation
    config:
      rules:
        - check: "{{ sums.payload.added == sums.payload.stated }}"
          if: "{{ sums.payload.stated is not none and sums.payload != first_sums.payload }}"
          field: lineItemsTotal
          message: "The lines add up to {{ sums.payload.added }}"

  - name: call_back
    type: callback
    config:
      url: "{{ notify.payload.callbackUrl }}"
      body: {run: "{{ run.id }}", invoice: "{{ invoice.payload }}", lineItems: "{{ lines.payload.results }}"}
  - {name: failure, type: catch}
  - name: tell
    type: email
    config: {to: "{{ notify.payload.failureEmail }}"}
edges:
  - {from: upload, to: notify}
  - {from: notify, to: extract}
  - {from: extract, to: screen}
  - {from: screen, to: screen_lines}
  - {from: screened, to: screen_line}
  - {from: screen_lines, to: first_sums}
  - {from: first_sums, to: screen_sums}
  - {from: screen_sums, to: review}
  - {from: review, to: invoice}
  - {from: invoice, to: check}
  - {from: check, to: save_invoice}
  - {from: save_invoice, to: lines}
  - {from: line, to: check_line}
  - {from: check_line, to: save_line}
  - {from: lines, to: sums}
  - {from: sums, to: check_sums}
  - {from: check_sums, to: call_back, if: "{{ notify.payload.callbackUrl is not none }}"}
  - {from: failure, to: tell, if: "{{ notify.payload.failureEmail is not none }}"}
