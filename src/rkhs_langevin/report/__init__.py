"""Charts drawn, and the HTML pages that hold them."""
