"""The parts of a program that could go if nothing names them. Whatever is in doubt is no piece, and stays."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from baserate.engine.features.cpp.lexer import KEYWORDS, TokenizedSource, words_of
from baserate.engine.features.cpp.library import CALLED_BY_THE_LIBRARY, FOUND_BY_ARGUMENT
from baserate.engine.features.cpp.side_effects import CONTAINERS, Effects
from baserate.engine.features.cpp.syntax import RECORDS, declarators, descend, layers, untemplated

_BLOCK, _MEMBERS = "compound_statement", "field_declaration_list"
_RUN_UNASKED = frozenset({"constructor", "destructor", "used", "cleanup", "virtual", "override"})


@dataclass(eq=False)
class Piece:
    kind: str
    start: int
    end: int
    names: set[str]  # a mention of any of them makes it used
    scope_end: int | None = None  # of a local name
    is_member: bool = False
    parts: list["Piece"] = field(default_factory=list)  # the variables of `int a, b;`


class Cutter:
    def __init__(self, lexed: TokenizedSource, root: Node, effects: Effects) -> None:
        self._lexed, self._root, self._effects = lexed, root, effects
        self._macros = {macro.subject for macro in lexed.macros}

    def pieces(self) -> Iterator[Piece]:
        # Only where the parser's idea of a block agrees with the brackets.
        trusted = {self._root.id} if self._root.type == "translation_unit" else set()
        for node, parent, _ in descend(self._root):
            if (body := self._body_to_search(node)) and self._is_bracketed(body):
                trusted.add(body.id)
            if parent.id in trusted and (piece := self._piece(node, parent)):
                for part in (piece, *piece.parts):
                    part.scope_end = parent.end_byte if parent.type == _BLOCK else None
                yield piece
                yield from piece.parts

    def _body_to_search(self, node: Node) -> Node | None:
        if node.type == _BLOCK:
            return node
        if node.type == "namespace_definition" and "std" not in self._words(node.child_by_field_name("name")):
            return node.child_by_field_name("body")
        if node.type in RECORDS and not any(child.type == "base_class_clause" for child in node.children):
            return node.child_by_field_name("body")  # with a base, any method may be an override
        return None

    def _words(self, node: Node | None) -> set[str]:
        return words_of(self._lexed.under(node))

    def _is_bracketed(self, body: Node) -> bool:
        first, after = self._lexed.index_at(body.start_byte), self._lexed.index_at(body.end_byte)
        return self._lexed.text_at(first) == "{" and (self._lexed.partners or {}).get(first) == after - 1

    def _piece(self, node: Node, parent: Node) -> Piece | None:
        inner = untemplated(node)
        if inner.type == "function_definition":
            piece = self._function(node, inner, parent.type == _MEMBERS) if parent.type != _BLOCK else None
        elif node.has_error or parent.type == _MEMBERS:
            return None
        elif inner.type in RECORDS:
            piece = Piece("record", node.start_byte, node.end_byte, self._record_names(inner))
        elif inner.type in ("type_definition", "alias_declaration", "using_declaration"):
            piece = Piece("alias", node.start_byte, node.end_byte, self._alias_names(inner))
        elif inner.type == "declaration":
            piece = self._declaration(node, inner, parent.type == _BLOCK)
        else:
            return None
        # A name that is also a macro is not the name that the compiler sees.
        return piece if piece and piece.names and not piece.names & self._macros and self._stands_alone(piece) else None

    def _stands_alone(self, piece: Piece) -> bool:
        """Whether cutting it out leaves whole statements and whole #ifs. Takes in a trailing semicolon."""
        lexed = self._lexed
        first, after = lexed.index_at(piece.start), lexed.index_at(piece.end)
        if lexed.text_at(after - 1) != ";" and lexed.text_at(after) == ";":
            piece.end, after = lexed.code[after].end, after + 1
        depth = 0
        for directive in lexed.directives_between(piece.start, piece.end):
            depth += directive.verb.startswith("if") - (directive.verb == "endif")
            if depth < directive.verb.startswith("el") or directive.verb == "include":
                return False
            if directive.verb in ("define", "undef"):  # they outlive the braces around them
                piece.names.add(directive.subject)
        before = ("", ";", "{", "}", ":") if piece.is_member else ("", ";", "{", "}")
        ending = (";", "}") if piece.kind == "function" else (";",)
        return depth == 0 and lexed.text_at(first - 1) in before and lexed.text_at(after - 1) in ending

    def _function(self, node: Node, function: Node, is_member: bool) -> Piece | None:
        body, declarator = function.child_by_field_name("body"), function.child_by_field_name("declarator")
        if not (body and declarator and self._is_bracketed(body)):
            return None
        heads = [child for part in {node, function} for child in part.children if child not in (function, body)]
        shape = layers(declarator)
        if (
            any(head.has_error for head in heads)
            or not any(layer.type == "function_declarator" for layer in shape)
            or words_of(self._lexed.between(node.start_byte, body.start_byte)) & _RUN_UNASKED
        ):
            return None
        if not is_member:
            return Piece("function", node.start_byte, node.end_byte, self._function_names(node, declarator))
        names = self._words(shape[-1]) if shape[-1].type == "field_identifier" else set()
        is_method = function.child_by_field_name("type") and not names & CALLED_BY_THE_LIBRARY
        return Piece("function", node.start_byte, node.end_byte, names, is_member=True) if is_method else None

    def _function_names(self, node: Node, declarator: Node) -> set[str]:
        name = layers(declarator)[-1]
        names = self._words(name)
        if name.type == "qualified_identifier":  # a member lives with its class
            return set() if "std" in names else names - KEYWORDS
        if "operator" in names or names & FOUND_BY_ARGUMENT:
            # Called without being named, but only if there is a value of its argument's type.
            placeholders = self._words(node.child_by_field_name("parameters"))
            types = (self._words(declarator) - placeholders) & (self._effects.records | CONTAINERS)
            return types and types | (names & FOUND_BY_ARGUMENT)
        return names - KEYWORDS

    def _record_names(self, record: Node | None) -> set[str]:
        if record is None or record.type not in RECORDS:
            return set()
        name, body = record.child_by_field_name("name"), record.child_by_field_name("body")
        members = body.named_children if body else []
        if name and name.type != "type_identifier":  # a specialisation, which may be of the library's template
            return self._words(name) & self._effects.records
        if any(member.type == "field_declaration" and "inline" in self._words(member) for member in members):
            return set()  # an inline static member is initialised whether or not it is used
        constants = [member.child_by_field_name("name") for member in members if member.type == "enumerator"]
        return self._words(name).union(*map(self._words, constants))

    def _alias_names(self, node: Node) -> set[str]:
        if node.type == "alias_declaration":
            return self._words(node.child_by_field_name("name"))
        if node.type == "using_declaration":
            tokens = self._lexed.under(node)
            return set() if words_of(tokens) & {"namespace", "operator", "enum"} else words_of(tokens[-2:])
        names = [self._words(layers(declarator)[-1]) for declarator in declarators(node)]
        return self._record_names(node.child_by_field_name("type")).union(*names) if all(names) else set()

    def _declaration(self, node: Node, declaration: Node, is_local: bool) -> Piece | None:
        each, kind_of = declarators(declaration), declaration.child_by_field_name("type")
        if not (each and kind_of) or self._words(declaration) & _RUN_UNASKED:
            return None
        names = [self._words(layers(declarator)[-1]) for declarator in each]
        is_call_shaped = any(layer.type == "function_declarator" for layer in layers(each[0]))
        if len(each) == 1 and is_call_shaped and not is_local and names[0] <= self._effects.functions:
            return Piece("function", node.start_byte, node.end_byte, self._function_names(node, each[0]))

        record = kind_of if kind_of.type in RECORDS and kind_of.child_by_field_name("body") else None
        type_tokens = self._lexed.between(declaration.start_byte, each[0].start_byte)
        if record:
            type_tokens = self._lexed.under(record.child_by_field_name("name")) or type_tokens
        if self._effects.may_act([token for token in type_tokens if token.text != "auto"]):
            return None
        if not all(map(self._is_inert, each)):
            return None
        if record:
            return Piece("record", node.start_byte, node.end_byte, self._record_names(record).union(*names))
        kind = "local" if is_local else "global"
        parts = [
            Piece(kind, declarator.start_byte, declarator.end_byte, name)
            for declarator, name in zip(each, names, strict=True)
        ]
        return Piece(kind, node.start_byte, node.end_byte, set().union(*names), parts=parts if len(parts) > 1 else [])

    def _is_inert(self, declarator: Node) -> bool:
        name, value = layers(declarator)[-1], declarator.child_by_field_name("value")
        if name.type != "identifier":
            return False
        shape = self._lexed.between(name.end_byte, value.start_byte if value else declarator.end_byte)
        if value and shape and shape[-1].text == "=":
            shape.pop()
        if value and value.type == "lambda_expression":  # its body runs only when it is called
            captures = self._lexed.under(value.child_by_field_name("captures"))[1:-1]
            return len(captures) < 2 or not self._effects.may_act(captures)
        return not self._effects.may_act([token for token in shape if token.text != "["] + self._lexed.under(value))
