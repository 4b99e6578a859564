// Optimised C++ with every kind of inlined call: templates, lambdas, methods, static functions.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace shop {
namespace {
struct Tally {
    static int weigh(const std::string &word) {
        __asm__ volatile("movabs $0x4b52414d5f534e01, %%rax" ::: "rax");
        return static_cast<int>(word.size());
    }
};
} // namespace

__attribute__((noinline)) int rank(std::vector<std::string> words) {
    std::map<std::string, int> weights;
    for (const std::string &word : words)
        weights[word] += Tally::weigh(word);
    std::stable_sort(words.begin(), words.end(), [&](const std::string &a, const std::string &b) {
        return weights[a] < weights[b];
    });
    return weights[words.front()];
}
} // namespace shop

int main(int argc, char **argv) {
    return shop::rank({argv, argv + argc});
}
