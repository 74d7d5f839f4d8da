"""The syntax tree of a program. Nothing is preprocessed, so the parser gets some help with macros."""

import re
from collections.abc import Iterator

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from baserate.engine.features.cpp.lexer import TokenizedSource

RECORDS = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")
_CPP = Language(tree_sitter_cpp.language())
_WRAPPERS = ("reference_declarator", "parenthesized_declarator", "attributed_declarator", "variadic_declarator")


def parse(lexed: TokenizedSource) -> Node:
    """The tree of the code without comments and directives, with both sides of every #if.

    Its byte offsets count the characters of the text.
    """
    text = bytearray(re.sub(r"[^\0-\x7f]", "U", lexed.text), "ascii")
    for start, end in [(part.start, part.end) for part in lexed.comments] + [
        (directive.start, directive.end) for directive in lexed.directives
    ]:
        text[start:end] = b" " * (end - start)
    _mask_statement_heads(lexed, text)
    return Parser(_CPP).parse(bytes(text)).root_node


def _mask_statement_heads(lexed: TokenizedSource, text: bytearray) -> None:
    """`rep(i, n) x += i;` is no C++ until it is expanded, but `if (i, n) x += i;` has the same shape."""
    heads: dict[str, bytes] = {}
    for macro in lexed.macros:
        body = macro.body
        if body and body[-1].text == ")" and (body[0].text in ("for", "while", "if") or body[0].text in heads):
            heads[macro.subject] = b"if" if macro.takes_arguments else b"if(1)"
    for token in lexed.code:
        if mask := heads.get(token.text):
            start = min(token.start, token.end - len(mask))
            if start >= 0 and not text[start : token.start].strip():
                text[start : token.end] = mask.rjust(token.end - start)


def descend(root: Node) -> Iterator[tuple[Node, Node, int]]:
    """Each named node below the root in the text's order, with its parent and its depth."""
    path = [(root, iter(root.named_children))]
    while path:
        parent, children = path[-1]
        for node in children:
            yield node, parent, len(path)
            if node.named_child_count:
                path.append((node, iter(node.named_children)))
                break
        else:
            path.pop()


def declarators(node: Node) -> list[Node]:
    return node.children_by_field_name("declarator")


def layers(declarator: Node) -> list[Node]:
    """From `*a[3] = {}` inwards to the name `a`."""
    found = [declarator]
    while True:
        node = found[-1]
        inner = node.child_by_field_name("declarator")
        if inner is None and node.type in _WRAPPERS:
            inner = node.named_child(0) if node.named_child_count else None
        if inner is None:
            return found
        found.append(inner)


def untemplated(node: Node) -> Node:
    while node.type == "template_declaration":
        node = node.named_children[-1]
    return node
