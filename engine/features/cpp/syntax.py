"""Parse C++ with tree-sitter. The preprocessor is not run, so some macros are masked to help the parser."""

import re
from collections.abc import Iterator

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from baserate.engine.features.cpp.lexer import Directive, Token, TokenizedSource

RECORDS = ("struct_specifier", "class_specifier", "union_specifier", "enum_specifier")
_CPP = Language(tree_sitter_cpp.language())
_WRAPPERS = ("reference_declarator", "parenthesized_declarator", "attributed_declarator", "variadic_declarator")


def parse(lexed: TokenizedSource) -> Node:
    """Return the syntax tree of the code, without comments or directives and with every branch of each #if.

    Non-ASCII characters are replaced, so the tree's byte offsets equal character offsets in the text.
    """
    text = bytearray(re.sub(r"[^\0-\x7f]", "U", lexed.text), "ascii")
    blanked: list[Token | Directive] = [*lexed.comments, *lexed.directives]
    for part in blanked:
        text[part.start : part.end] = b" " * (part.end - part.start)
    _mask_control_macros(lexed, text)
    return Parser(_CPP).parse(bytes(text)).root_node


def _mask_control_macros(lexed: TokenizedSource, text: bytearray) -> None:
    """Replace macros that expand to the head of a `for`, `while` or `if` with `if`, in place.

    `rep(i, n) x += i;` does not parse until it is expanded, but `if (i, n) x += i;` does, and has the same structure.
    """
    masks: dict[str, bytes] = {}
    for macro in lexed.macros:
        body = macro.body
        if body and body[-1].text == ")" and (body[0].text in ("for", "while", "if") or body[0].text in masks):
            masks[macro.name] = b"if" if macro.takes_arguments else b"if(1)"
    for token in lexed.code:
        if mask := masks.get(token.text):
            start = min(token.start, token.end - len(mask))
            if start >= 0 and not text[start : token.start].strip():
                text[start : token.end] = mask.rjust(token.end - start)


def walk(root: Node) -> Iterator[tuple[Node, Node, int]]:
    """Yield each named node below `root` in source order, with its parent and depth."""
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


def nested_declarators(declarator: Node) -> list[Node]:
    """Return a declarator and those inside it, outermost first: from `*a[3] = {}` to the name `a`."""
    found = [declarator]
    while True:
        node = found[-1]
        inner = node.child_by_field_name("declarator")
        if inner is None and node.type in _WRAPPERS:
            inner = node.named_child(0) if node.named_child_count else None
        if inner is None:
            return found
        found.append(inner)


def unwrap_templates(node: Node) -> Node:
    while node.type == "template_declaration":
        node = node.named_children[-1]
    return node
