// Colours for the kinds of file that configure programs.

import { HighlightStyle, StreamLanguage, type StreamParser, syntaxHighlighting } from "@codemirror/language";
import { javascript, json } from "@codemirror/legacy-modes/mode/javascript";
import { nginx } from "@codemirror/legacy-modes/mode/nginx";
import { properties } from "@codemirror/legacy-modes/mode/properties";
import { python } from "@codemirror/legacy-modes/mode/python";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { xml } from "@codemirror/legacy-modes/mode/xml";
import { yaml } from "@codemirror/legacy-modes/mode/yaml";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";

const BY_PATH: [RegExp, StreamParser<unknown>][] = [
  [/\.ya?ml$/, yaml],
  [/\.json$/, json],
  [/\.toml$/, toml],
  [/\.(xml|html?)$/, xml],
  [/\.[cm]?js$/, javascript],
  [/\.py$/, python],
  [/\.(ba)?sh$|profile$|\.bashrc$/, shell],
  [/nginx.*\.conf$/, nginx],
  [/\.(ini|conf|cfg|cnf|env|properties)$/, properties],
];

/** styles/editor.css has the colours, for both themes. */
const STYLE = HighlightStyle.define([
  { tag: [tags.comment, tags.meta], class: "comment" },
  { tag: [tags.keyword, tags.heading, tags.tagName], class: "keyword" },
  { tag: [tags.propertyName, tags.attributeName, tags.atom, tags.definition(tags.variableName)], class: "key" },
  { tag: tags.string, class: "string" },
  { tag: [tags.number, tags.bool], class: "number" },
]);

export function language(path: string): Extension {
  const parser = BY_PATH.find(([pattern]) => pattern.test(path))?.[1];
  return parser ? [StreamLanguage.define(parser), syntaxHighlighting(STYLE)] : [];
}
