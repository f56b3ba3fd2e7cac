"""The forms in which a program or a library saves its conversations: for each, a decoder and the rules of `check`."""
