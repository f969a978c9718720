from decimal import Decimal

from hypothesis import strategies as st

texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12)
decimals = st.builds(
    lambda digits, exponent: Decimal(f"{digits}E{exponent}"), st.integers(-(10**60), 10**60), st.integers(-40, 40)
)
amounts = st.builds(
    lambda cents, places: Decimal(f"{cents}E-{places}"), st.integers(-(10**12), 10**12), st.integers(0, 6)
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**99), 10**99) | decimals | texts,
    lambda members: st.lists(members, max_size=4) | st.dictionaries(texts, members, max_size=4),
    max_leaves=12,
)
