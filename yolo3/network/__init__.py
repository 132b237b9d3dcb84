"""One description of a network, and everything that is read into it or made from it."""
