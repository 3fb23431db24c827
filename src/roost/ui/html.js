// Templates become elements, and values become text nodes: nothing is ever parsed as markup.
import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
