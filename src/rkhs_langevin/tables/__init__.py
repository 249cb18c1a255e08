"""Reading and encoding tables as people save them."""
