#include "postgres.h"

#include "base/dot.h"

void dot_put_label(StringInfo dot, const char *text)
{
    appendStringInfoChar(dot, '"');
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '"' || *at == '\\')
            appendStringInfo(dot, "\\%c", *at);
        else if (*at == '&') /* Graphviz expands HTML entities in plain labels too. */
            appendStringInfoString(dot, "&amp;");
        else if (*at == '\n')
            appendStringInfoString(dot, "\\n");
        else
            appendStringInfoChar(dot, (uint8)*at < ' ' ? ' ' : *at);
    }
    appendStringInfoChar(dot, '"');
}
