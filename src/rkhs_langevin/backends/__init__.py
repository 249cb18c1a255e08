"""What formulas are written in, their noise, and the array libraries that run them."""
