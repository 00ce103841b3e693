/* Part of eigen.hpp: the C API's objects, types and statuses in C++. */
#pragma once

#include "../solver.h"

#include <Eigen/Core>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <vector>

namespace nonzero
{
namespace detail
{

struct Destroy {
    void operator()(nz_context *ctx) const
    {
        nz_context_destroy(ctx);
    }
    void operator()(nz_pattern *pattern) const
    {
        nz_pattern_destroy(pattern);
    }
    void operator()(nz_sparse *a) const
    {
        nz_sparse_destroy(a);
    }
    void operator()(nz_solver *factors) const
    {
        nz_solver_destroy(factors);
    }
};

template <class Object>
using Owned = std::unique_ptr<Object, Destroy>;

/* Passed where a C function wants `Object **`; the owner gets the result as the statement ends. */
template <class Object>
class Output
{
  public:
    explicit Output(Owned<Object> &owner) : owner_(owner)
    {
    }
    Output(const Output &) = delete;
    ~Output()
    {
        owner_.reset(made_);
    }
    operator Object **()
    {
        return &made_;
    }

  private:
    Owned<Object> &owner_;
    Object *made_ = nullptr;
};

template <class Scalar>
struct TypeOf; /* only these four are supported */
template <>
struct TypeOf<double> : std::integral_constant<nz_type, NZ_FLOAT64> {
};
template <>
struct TypeOf<float> : std::integral_constant<nz_type, NZ_FLOAT32> {
};
template <>
struct TypeOf<std::complex<double>> : std::integral_constant<nz_type, NZ_COMPLEX128> {
};
template <>
struct TypeOf<std::complex<float>> : std::integral_constant<nz_type, NZ_COMPLEX64> {
};

template <class Index>
struct IndexTypeOf {
    static_assert(sizeof(Index) == 4 || sizeof(Index) == 8, "indices must have 32 or 64 bits");
    static constexpr nz_index_type value = sizeof(Index) == 4 ? NZ_INT32 : NZ_INT64;
};

template <class Scalar>
Scalar notANumber()
{
    return std::numeric_limits<typename Eigen::NumTraits<Scalar>::Real>::quiet_NaN();
}

template <class Dense>
nz_dense viewOf(const Dense &x)
{
    nz_dense view = nz_column_major(NZ_CPU, TypeOf<typename Dense::Scalar>::value, x.rows(),
                                    x.cols(), x.data());
    view.row_stride = x.rowStride();
    view.col_stride = x.colStride();
    return view;
}

/* Lends contexts to the threads that ask, and keeps how the last call ended. */
class Session
{
  public:
    /* Not while any thread is in `run`. */
    void configure(nz_device device, int gpu, int threads)
    {
        if (device != options_.device || gpu != options_.gpu || threads != options_.threads)
            idle_.clear();
        options_.device = device;
        options_.gpu = gpu;
        options_.threads = threads;
    }

    /* Calls `work` with a context, and says whether its status comes with a result. */
    template <class Work>
    bool run(Work work)
    {
        Owned<nz_context> ctx = takeIdle();
        nz_status status = NZ_OK;
        if (!ctx)
            status = nz_context_create(&options_, Output<nz_context>(ctx));
        bool open = status == NZ_OK;
        if (open)
            status = work(ctx.get());
        std::lock_guard<std::mutex> lock(mutex_);
        status_ = status;
        message_ = status == NZ_OK ? "" : ctx ? nz_context_message(ctx.get()) : "out of memory";
        if (open)
            idle_.push_back(std::move(ctx));
        return status == NZ_OK || status == NZ_NEAR_SINGULAR;
    }

    bool fail(nz_status status, const std::string &message)
    {
        std::lock_guard<std::mutex> lock(mutex_);
        status_ = status;
        message_ = message;
        return false;
    }

    bool choose(const char *what, const char *const *names, const std::string &name, int &choice)
    {
        std::string known;
        for (choice = 0; names[choice]; choice++)
            if (name == names[choice])
                return true;
        for (int k = 0; names[k]; k++)
            known += (k == 0 ? "" : names[k + 1] ? ", " : " or ") + std::string(names[k]);
        return fail(NZ_ERR_INVALID, what + (" must be " + known) + ", not \"" + name + "\"");
    }

    nz_status status() const
    {
        std::lock_guard<std::mutex> lock(mutex_);
        return status_;
    }

    std::string message() const
    {
        std::lock_guard<std::mutex> lock(mutex_);
        return message_;
    }

  private:
    Owned<nz_context> takeIdle()
    {
        std::lock_guard<std::mutex> lock(mutex_);
        if (idle_.empty())
            return nullptr;
        Owned<nz_context> ctx = std::move(idle_.back());
        idle_.pop_back();
        return ctx;
    }

    nz_context_options options_ = {};
    mutable std::mutex mutex_;
    std::vector<Owned<nz_context>> idle_;
    nz_status status_ = NZ_ERR_STATE;
    std::string message_;
};

} // namespace detail
} // namespace nonzero
