// Its templates keep a compiler busy for some seconds, in stacks that seldom repeat.
#include <map>
#include <regex>

int count(const std::string &text)
{
	std::map<std::string, int> seen;
	std::regex word("\\w+");

	for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
		seen[at->str()]++;
	return seen.size();
}
