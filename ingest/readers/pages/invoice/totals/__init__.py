"""Collects the labelled amounts outside the items: subtotals, adjustments, taxes, the total and payments."""
