// Keeps the C++ compiler busy for a second or two.
#include <map>
#include <sstream>
#include <string>
#include <vector>

std::string describe(const std::map<std::string, std::vector<double>> &series)
{
	std::ostringstream out;

	for (auto copy : series) {
		copy.second.insert(copy.second.begin(), 3, 0.0);
		out << copy.first << ' ' << copy.second.back() << '\n';
	}
	return out.str();
}
