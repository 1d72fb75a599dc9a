"""The Python API. Invalid input raises `UserError`, with the message that the command line would print."""
