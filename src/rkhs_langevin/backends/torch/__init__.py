"""The torch backend. Only this package imports torch when it loads."""
