"""Find the declarations that can be removed if nothing refers to them. Anything doubtful is not a candidate."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from baserate.engine.features.cpp.lexer import KEYWORDS, TokenizedSource, words_of
from baserate.engine.features.cpp.library import ADL_FUNCTIONS, CALLED_BY_THE_LIBRARY
from baserate.engine.features.cpp.side_effects import CONTAINERS, Effects
from baserate.engine.features.cpp.syntax import RECORDS, declarators, nested_declarators, unwrap_templates, walk

_BLOCK, _MEMBERS = "compound_statement", "field_declaration_list"
_IMPLICITLY_USED = frozenset({"constructor", "destructor", "used", "cleanup", "virtual", "override"})


@dataclass(eq=False)
class Candidate:
    """A span of code that can be removed if none of its names is used."""

    kind: str
    start: int
    end: int
    names: set[str]  # it is used if used code mentions any of these
    scope_end: int | None = None  # for a local name, where its block ends
    is_member: bool = False
    parts: list[Candidate] = field(default_factory=list)  # the variables of `int a, b;`


class CandidateFinder:
    def __init__(self, lexed: TokenizedSource, root: Node, effects: Effects) -> None:
        self._lexed, self._root, self._effects = lexed, root, effects
        self._macros = {macro.name for macro in lexed.macros}

    def candidates(self) -> Iterator[Candidate]:
        # Macros can mislead the parser, so search only the blocks whose extent matches a pair of braces.
        trusted = {self._root.id} if self._root.type == "translation_unit" else set()
        for node, parent, _ in walk(self._root):
            body = self._body_to_search(node)
            if body and self._is_bracketed(body):
                trusted.add(body.id)
            candidate = self._candidate(node, parent) if parent.id in trusted else None
            if candidate:
                for part in (candidate, *candidate.parts):
                    part.scope_end = parent.end_byte if parent.type == _BLOCK else None
                yield candidate
                yield from candidate.parts

    def _body_to_search(self, node: Node) -> Node | None:
        if node.type == _BLOCK:
            return node
        if node.type == "namespace_definition" and "std" not in self._words(node.child_by_field_name("name")):
            return node.child_by_field_name("body")
        if node.type in RECORDS and not any(child.type == "base_class_clause" for child in node.children):
            return node.child_by_field_name("body")  # no base class, so no method can be an override
        return None

    def _words(self, node: Node | None) -> set[str]:
        return words_of(self._lexed.tokens_of(node))

    def _is_bracketed(self, body: Node) -> bool:
        first, after = self._lexed.index_at(body.start_byte), self._lexed.index_at(body.end_byte)
        return self._lexed.text_at(first) == "{" and (self._lexed.bracket_pairs or {}).get(first) == after - 1

    def _candidate(self, node: Node, parent: Node) -> Candidate | None:
        inner = unwrap_templates(node)
        if inner.type == "function_definition":
            candidate = self._function(node, inner, parent.type == _MEMBERS) if parent.type != _BLOCK else None
        elif node.has_error or parent.type == _MEMBERS:
            return None
        elif inner.type in RECORDS:
            candidate = Candidate("record", node.start_byte, node.end_byte, self._record_names(inner))
        elif inner.type in ("type_definition", "alias_declaration", "using_declaration"):
            candidate = Candidate("alias", node.start_byte, node.end_byte, self._alias_names(inner))
        elif inner.type == "declaration":
            candidate = self._declaration(node, inner, parent.type == _BLOCK)
        else:
            return None
        if not candidate or not candidate.names:
            return None
        if candidate.names & self._macros:  # after expansion, the compiler sees a different name
            return None
        return candidate if self._is_removable(candidate) else None

    def _is_removable(self, candidate: Candidate) -> bool:
        """Whether removing the candidate leaves whole statements and balanced #ifs.

        Also extends it over a trailing semicolon, and adds the macros defined inside it to its names.
        """
        lexed = self._lexed
        first, after = lexed.index_at(candidate.start), lexed.index_at(candidate.end)
        if lexed.text_at(after - 1) != ";" and lexed.text_at(after) == ";":
            candidate.end, after = lexed.code[after].end, after + 1
        depth = 0
        for directive in lexed.directives_between(candidate.start, candidate.end):
            depth += directive.depth_change
            belongs_to_outer_if = depth < 0 or (depth == 0 and directive.keyword.startswith("el"))
            if belongs_to_outer_if or directive.keyword == "include":
                return False
            if directive.keyword in ("define", "undef"):  # a macro stays in effect outside the enclosing braces
                candidate.names.add(directive.name)
        before = ("", ";", "{", "}", ":") if candidate.is_member else ("", ";", "{", "}")
        ending = (";", "}") if candidate.kind == "function" else (";",)
        return depth == 0 and lexed.text_at(first - 1) in before and lexed.text_at(after - 1) in ending

    def _function(self, node: Node, function: Node, is_member: bool) -> Candidate | None:
        body, declarator = function.child_by_field_name("body"), function.child_by_field_name("declarator")
        if not (body and declarator and self._is_bracketed(body)):
            return None
        heads = [child for part in {node, function} for child in part.children if child not in (function, body)]
        nested = nested_declarators(declarator)
        if (
            any(head.has_error for head in heads)
            or not any(layer.type == "function_declarator" for layer in nested)
            or words_of(self._lexed.between(node.start_byte, body.start_byte)) & _IMPLICITLY_USED
        ):
            return None
        if not is_member:
            return Candidate("function", node.start_byte, node.end_byte, self._function_names(node, declarator))
        names = self._words(nested[-1]) if nested[-1].type == "field_identifier" else set()
        is_method = function.child_by_field_name("type") and not names & CALLED_BY_THE_LIBRARY
        return Candidate("function", node.start_byte, node.end_byte, names, is_member=True) if is_method else None

    def _function_names(self, node: Node, declarator: Node) -> set[str]:
        name = nested_declarators(declarator)[-1]
        names = self._words(name)
        if name.type == "qualified_identifier":  # an out-of-line member is kept if its class is
            return set() if "std" in names else names - KEYWORDS
        if "operator" in names or names & ADL_FUNCTIONS:
            # It can be called implicitly, so it counts as used whenever one of its argument types is.
            template_parameters = self._words(node.child_by_field_name("parameters"))
            types = (self._words(declarator) - template_parameters) & (self._effects.records | CONTAINERS)
            return types | (names & ADL_FUNCTIONS) if types else set()
        return names - KEYWORDS

    def _record_names(self, record: Node | None) -> set[str]:
        if record is None or record.type not in RECORDS:
            return set()
        name, body = record.child_by_field_name("name"), record.child_by_field_name("body")
        members = body.named_children if body else []
        if name and name.type != "type_identifier":  # a specialisation, possibly of a standard library template
            return self._words(name) & self._effects.records
        if any(member.type == "field_declaration" and "inline" in self._words(member) for member in members):
            return set()  # an inline static member is initialised whether or not it is used
        constants = [member.child_by_field_name("name") for member in members if member.type == "enumerator"]
        return self._words(name).union(*map(self._words, constants))

    def _alias_names(self, node: Node) -> set[str]:
        if node.type == "alias_declaration":
            return self._words(node.child_by_field_name("name"))
        if node.type == "using_declaration":
            tokens = self._lexed.tokens_of(node)
            return set() if words_of(tokens) & {"namespace", "operator", "enum"} else words_of(tokens[-2:])
        names = [self._words(nested_declarators(declarator)[-1]) for declarator in declarators(node)]
        return self._record_names(node.child_by_field_name("type")).union(*names) if all(names) else set()

    def _declaration(self, node: Node, declaration: Node, is_local: bool) -> Candidate | None:
        variables, type_node = declarators(declaration), declaration.child_by_field_name("type")
        if not (variables and type_node) or self._words(declaration) & _IMPLICITLY_USED:
            return None
        names = [self._words(nested_declarators(declarator)[-1]) for declarator in variables]
        looks_like_function = any(layer.type == "function_declarator" for layer in nested_declarators(variables[0]))
        if len(variables) == 1 and looks_like_function and not is_local and names[0] <= self._effects.functions:
            return Candidate("function", node.start_byte, node.end_byte, self._function_names(node, variables[0]))

        record = type_node if type_node.type in RECORDS and type_node.child_by_field_name("body") else None
        type_tokens = self._lexed.between(declaration.start_byte, variables[0].start_byte)
        if record:
            type_tokens = self._lexed.tokens_of(record.child_by_field_name("name")) or type_tokens
        if self._effects.may_have_effects([token for token in type_tokens if token.text != "auto"]):
            return None
        if not all(map(self._is_pure, variables)):
            return None
        if record:
            return Candidate("record", node.start_byte, node.end_byte, self._record_names(record).union(*names))
        kind = "local" if is_local else "global"
        parts = [
            Candidate(kind, declarator.start_byte, declarator.end_byte, name)
            for declarator, name in zip(variables, names, strict=True)
        ]
        all_names = set().union(*names)
        return Candidate(kind, node.start_byte, node.end_byte, all_names, parts=parts if len(parts) > 1 else [])

    def _is_pure(self, declarator: Node) -> bool:
        """Whether a variable's array bounds and initialiser are free of side effects."""
        name, value = nested_declarators(declarator)[-1], declarator.child_by_field_name("value")
        if name.type != "identifier":
            return False
        suffix = self._lexed.between(name.end_byte, value.start_byte if value else declarator.end_byte)
        if value and suffix and suffix[-1].text == "=":
            suffix.pop()
        if value and value.type == "lambda_expression":  # its body runs only when it is called
            captures = self._lexed.tokens_of(value.child_by_field_name("captures"))[1:-1]
            return len(captures) < 2 or not self._effects.may_have_effects(captures)
        bounds = [token for token in suffix if token.text != "["]  # here `[` is not a subscript
        return not self._effects.may_have_effects(bounds + self._lexed.tokens_of(value))
