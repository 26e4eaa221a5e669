/* Writing anybody's text so that it stays text. What comes out is always valid UTF-8: U+FFFD stands
 * for each byte that is not. */
#pragma once

#include <stdio.h>

/* For a table cell, a heading, a list item or a paragraph, as GitHub and GitLab read them. It takes
 * one line, links to nothing and mentions nobody. */
void write_markdown_text(const char *text, FILE *stream);

/* For an element or a quoted attribute, of XML or HTML. A control character that XML cannot hold
 * becomes a space. */
void write_xml_text(const char *text, FILE *stream);

/* With its quotes. It may stand inside an HTML script element. */
void write_json_string(const char *text, FILE *stream);

/* With at most that many significant digits, or null unless it is finite. */
void write_json_number(double value, int digits, FILE *stream);
