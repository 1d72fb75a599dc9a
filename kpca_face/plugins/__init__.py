"""Plug-ins: the user's own functions, registered as operators beside the built-in ones."""
