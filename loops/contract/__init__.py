"""What node types, the compiler and the engine share. It imports none of them."""
