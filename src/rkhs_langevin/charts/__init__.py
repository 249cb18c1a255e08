"""What a figure shows, with no drawing."""
