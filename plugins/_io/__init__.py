"""Access to the bytes, arrays and rows of files, for catalogue and P(z) formats alike.

An error raised here need not name its file: `content.reading` adds the name.
"""
