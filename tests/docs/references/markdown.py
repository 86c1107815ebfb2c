"""The pieces of Markdown that the references share."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(c.replace("|", "\\|") for c in x) + " |\n" for x in lines)


def in_code(names):
    return ", ".join(f"`{name}`" for name in names)
