"""The node types, one to a module. `base` says what a type can declare; `registry` lists them."""
