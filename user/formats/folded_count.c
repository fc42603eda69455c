#include "formats/folded_count.h"

#define MAX_EXPONENT 400

folded_count folded_power_of_ten(unsigned int exponent)
{
	folded_count power = 1;

	while (exponent--)
		power *= 10;
	return power;
}

bool folded_may_end_in_count(struct span text)
{
	const u8 *at = text.end;

	while (at > text.start && at[-1] && strchr("0123456789.eE+-", at[-1]))
		at--;
	return at < text.end && at > text.start && byte_is_space(at[-1]);
}

static struct span cut_digits(struct span *text)
{
	struct span digits = { text->start, text->start };

	while (digits.end < text->end && byte_is_digit(*digits.end))
		digits.end++;
	text->start = digits.end;
	return digits;
}

static bool parse_exponent(struct span text, s64 *exponent)
{
	bool negative;
	u64 size;

	if (!span_cut_prefix(&text, "e") && !span_cut_prefix(&text, "E"))
		return false;
	negative = span_cut_prefix(&text, "-");
	if (!negative)
		span_cut_prefix(&text, "+");
	if (!span_to_decimal(text, &size) || size > MAX_EXPONENT)
		return false;
	*exponent = negative ? -(s64)size : (s64)size;
	return true;
}

/* strtod() would round large counts, and would follow the locale's decimal mark. */
const char *folded_parse_count(struct span word, folded_count *count)
{
	const folded_count most = (folded_count)INT64_MAX * 1000000000 * 1000000000;
	struct span whole = cut_digits(&word), fraction = { word.start, word.start };
	s64 exponent = 0, places;

	if (span_cut_prefix(&word, "."))
		fraction = cut_digits(&word);
	if (!span_size(whole) && !span_size(fraction))
		return span_starts(word, "-") ? "its count is negative"
					      : "it does not end in a count";
	if (span_starts(word, ","))
		return "its count has a comma; write 1000 or 12.5";
	if (span_size(word) && !parse_exponent(word, &exponent))
		return "its count is not a plain number";
	*count = 0;
	for (places = (s64)span_size(whole) + exponent + FOLDED_DECIMALS; places > 0; places--) {
		struct span *digits = span_size(whole) ? &whole : &fraction;

		*count = *count * 10 + (span_size(*digits) ? *digits->start++ - '0' : 0);
		if (*count > most)
			return "its count is too large";
	}
	return NULL;
}
