/* Los Alamos's System 20 log: id node component category epoch flag message. A node may be empty.
 */
#include "postgres.h"

#include "formats/parser.h"

const char *parse_lanl(Parser *parser, Span line, Record *record)
{
    if (whole_number(take_word(&line), 1, 18) < 0)
        return "the first field is not a number";
    record->location = take_field(&line, ' ');
    record->component = take_field(&line, ' ');
    record->category = take_field(&line, ' ');
    record->ts = time_of_epoch(take_field(&line, ' '));

    Span flag = record->code = take_field(&line, ' ');
    if (record->ts == NO_TIME)
        return time_of_epoch(flag) != NO_TIME ? "an extra field comes before the time"
                                              : "the fifth field is not a time in seconds";
    take(&flag, "-");
    if (whole_number(flag, 1, 2) < 0)
        return "no flag follows the time";
    record->message = line;
    return NULL;
}
