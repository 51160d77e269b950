#include "staging.h"

#include <dlfcn.h>
#include <exception>
#include <map>

// llama.cpp does not install the header of these functions. Looking them up by their mangled names
// lets the worker link against an engine that has dropped them or changed their parameters.
namespace {

struct usage {
    size_t model, context, compute;
};
using usage_by_type = std::map<ggml_backend_buffer_type_t, usage>;
using reserve_function = ggml_cgraph *(*)(llama_context *, uint32_t, uint32_t, uint32_t);
using breakdown_function = usage_by_type (*)(const llama_context *);

reserve_function find_reserve() {
    return reinterpret_cast<reserve_function>(
        dlsym(RTLD_DEFAULT, "_Z19llama_graph_reserveP13llama_contextjjj"));
}

breakdown_function find_breakdown() {
    return reinterpret_cast<breakdown_function>(
        dlsym(RTLD_DEFAULT, "_Z26llama_get_memory_breakdownPK13llama_context"));
}

} // namespace

bool staging_available() {
    return find_reserve() != nullptr && find_breakdown() != nullptr;
}

ggml_cgraph *staging_token_graph(llama_context *context) {
    try {
        return find_reserve()(context, 1, 1, 1);
    } catch (const std::exception &) {
        return nullptr;
    }
}

size_t staging_buffer_usage(const llama_context *context, buffer_usage *rows, size_t capacity) {
    size_t count = 0;
    for (const auto &[type, used] : find_breakdown()(context)) {
        if (count < capacity) {
            rows[count++] = {type, used.model, used.context, used.compute};
        }
    }
    return count;
}
