// This is the fast path from an eager torch call straight to a kernel.
//
// On small tensors, torch's dispatcher or a few lines of Python would cost more than the
// arithmetic. This takes only the plain case, and returns None for the general route to take any
// other, bad arguments included. It knows torch through the callables that it is given.
#include "framework/torch/shortcut.h"

#include "framework/python/kernel.h"

namespace py = pybind11;

namespace jumar {
namespace {

constexpr int kMaxArguments = 1 + Call::kMaxInputs;

// These are the positions of the fields of jumar._runtime.native.Bound.
enum Field {
  kForward = 2,
  kBackward,
  kFollowsLayout,
  kReturned,
  kResultCount,
  kSaved,
  kPlaces,
  kTablePlaces
};

PyObject* Item(py::handle tuple, Py_ssize_t index) { return PyTuple_GET_ITEM(tuple.ptr(), index); }
Py_ssize_t Index(py::handle tuple, Py_ssize_t index) {
  return PyLong_AsSsize_t(Item(tuple, index));
}

py::handle OrNone(const py::object& object) { return object ? object.ptr() : Py_None; }

bool Truth(const py::object& value) {
  const int truth = PyObject_IsTrue(value.ptr());
  if (truth < 0) throw py::error_already_set();
  return truth;
}

// Appends a tuple's items to `arguments`, and returns the new count.
size_t Append(PyObject** arguments, size_t count, PyObject* tuple) {
  Require(PyTuple_Check(tuple) && count + PyTuple_GET_SIZE(tuple) <= kMaxArguments, "bad tuple");
  for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(tuple); ++k) {
    arguments[count++] = PyTuple_GET_ITEM(tuple, k);
  }
  return count;
}

// Calls a hook that checks the arguments. Its refusal becomes an InvalidCall, for the general route
// to explain. Any other exception, such as a signal handler's, must reach the caller.
py::object InvokeChecking(py::handle hook, PyObject* const* arguments, size_t count) {
  try {
    return Invoke(hook, arguments, count);
  } catch (py::error_already_set& error) {
    if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
    const py::object is_refusal = py::module_::import("jumar._runtime.native").attr("is_refusal");
    Require(!Truth(CallWith(is_refusal, error.value())), "refused");
    throw;
  }
}

class Shortcut {
 public:
  explicit Shortcut(const py::object& hooks)
      : library_(hooks.attr("adapter")),
        choice_(hooks.attr("choice")),
        bind_(hooks.attr("bind")),
        link_(hooks.attr("link")),
        run_on_device_(hooks.attr("run_on_device")),
        is_grad_enabled_(hooks.attr("is_grad_enabled")),
        is_contiguous_(hooks.attr("is_contiguous")) {
    for (const py::handle watcher : hooks.attr("watchers")) {
      watchers_.push_back(py::reinterpret_borrow<py::object>(watcher));
    }
    for (const py::handle flag : hooks.attr("flags")) {
      const py::tuple fields = py::reinterpret_borrow<py::tuple>(flag);
      flags_.push_back({fields[0], fields[1], fields[2]});
    }
  }

  // Takes (the operator's name, tensors, attributes), and returns the public function's result.
  py::object Forward(PyObject* const* args) {
    const py::object backend = Checked(PyObject_GetAttr(choice_.ptr(), name_.ptr()));
    if (Is(backend, "reference") || IsWatched()) return py::none();

    const py::object bound = Bind(args[0], args[2]);
    if (!bound) return py::none();
    PyObject* arguments[kMaxArguments];
    PyObject** tensors = arguments + 1;
    const size_t count = Append(arguments, 1, args[1]) - 1;
    if (Item(bound, kFollowsLayout) == Py_True && !IsContiguous(tensors[0])) return py::none();
    const bool tracked = IsGradEnabled() && AnyRequiresGrad(tensors, count);
    for (Py_ssize_t k = 0; tracked && k < PyTuple_GET_SIZE(Item(bound, kTablePlaces)); ++k) {
      if (AnyRequiresGrad(tensors + Index(Item(bound, kTablePlaces), k), 1)) return py::none();
    }
    const Py_ssize_t returned = Index(bound, kReturned);
    Kernel::Outputs outputs;
    const unsigned wanted = tracked ? kAllOutputs : (1u << returned) - 1;
    if (!Run(bound, kForward, tensors, count, wanted, backend, outputs)) return py::none();
    // A second result is linked even if it is not returned, or a second derivative would miss it.
    const Py_ssize_t result_count = Index(bound, kResultCount);
    const bool several = result_count > 1 && outputs[1];
    const py::object results = several ? First(result_count, outputs) : outputs[0];
    if (!tracked) return results;
    const py::tuple call = py::make_tuple(bound, backend, results, ToSave(bound, tensors, outputs));
    arguments[0] = call.ptr();
    const py::object linked = Invoke(link_, arguments, 1 + count);
    return several && returned == 1 ? py::reinterpret_borrow<py::object>(Item(linked, 0)) : linked;
  }

  // Takes (bound, backend, gradients, saved tensors, needs_input_grad), and returns a gradient for
  // each of `link`'s arguments.
  py::object Backward(PyObject* const* args) {
    if (IsGradEnabled() || IsWatched()) return py::none();
    const py::handle bound = args[0], places = Item(bound, kPlaces);
    const Py_ssize_t tensor_count = PyTuple_GET_SIZE(places.ptr());
    const auto needs = [&](Py_ssize_t tensor) { return Item(args[4], 1 + tensor) == Py_True; };
    unsigned wanted = 0;
    for (Py_ssize_t k = 0; k < tensor_count; ++k) wanted |= needs(k) << Index(places, k);
    PyObject* arguments[kMaxArguments] = {Py_None, Py_None};
    Append(arguments, 0, args[2]);
    const size_t count = Append(arguments, Index(bound, kResultCount), args[3]);
    Kernel::Outputs outputs;
    if (!Run(bound, kBackward, arguments, count, wanted, args[1], outputs)) return py::none();
    py::tuple gradients(1 + tensor_count);
    for (Py_ssize_t k = -1; k < tensor_count; ++k) {
      gradients[1 + k] = k >= 0 && needs(k) ? OrNone(outputs[Index(places, k)]) : Py_None;
    }
    return std::move(gradients);
  }

 private:
  struct Flag {
    py::object variables;
    py::object name;
    py::object usual_value;
  };

  struct Binding {
    py::object name;
    py::object attributes;
    py::object bound;
  };

  // A call site mostly passes the very same objects each time, and those need no hashing. `bind_`
  // has hashed them once, so they are immutable. The result is null if they have no hash.
  py::object Bind(PyObject* name, PyObject* attributes) {
    PyObject* arguments[kMaxArguments] = {name};
    const size_t count = Append(arguments, 1, attributes);
    uintptr_t hash = 0;
    for (size_t k = 0; k < count; ++k) hash = hash * 31 + reinterpret_cast<uintptr_t>(arguments[k]);
    Binding& recent = recent_[hash / alignof(std::max_align_t) % std::size(recent_)];
    if (recent.name.ptr() == name && std::equal(arguments + 1, arguments + count,
                                                PySequence_Fast_ITEMS(recent.attributes.ptr()))) {
      return recent.bound;
    }
    if (PyObject_Hash(attributes) == -1) {
      if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw py::error_already_set();
      PyErr_Clear();
      return {};
    }
    const py::object bound = InvokeChecking(bind_, arguments, count);
    Binding fresh{py::reinterpret_borrow<py::object>(name),
                  py::reinterpret_borrow<py::object>(attributes), bound};
    std::swap(recent, fresh);  // Freeing the old one may release the GIL, so it comes last.
    return bound;
  }

  static py::object First(Py_ssize_t count, const Kernel::Outputs& outputs) {
    py::tuple first(count);
    for (Py_ssize_t k = 0; k < count; ++k) first[k] = outputs[k];
    return std::move(first);
  }

  // Returns the tensors to save for backward: the saved inputs, and then the extra outputs.
  static py::tuple ToSave(py::handle bound, PyObject* const* tensors,
                          const Kernel::Outputs& outputs) {
    const py::handle saved = Item(bound, kSaved);
    const Py_ssize_t count = PyTuple_GET_SIZE(saved.ptr()),
                     first_extra = Index(bound, kResultCount);
    const Py_ssize_t extras = KernelOf(bound, kForward).OutputCount() - first_extra;
    py::tuple all(count + extras);
    for (Py_ssize_t k = 0; k < count; ++k) {
      const Py_ssize_t result = Index(Item(saved, k), 0);
      all[k] = py::handle(result >= 0 && outputs[result] ? outputs[result].ptr()
                                                         : tensors[Index(Item(saved, k), 1)]);
    }
    for (Py_ssize_t k = 0; k < extras; ++k) all[count + k] = outputs[first_extra + k];
    return all;
  }

  bool IsContiguous(PyObject* tensor) const {
    return library_.Owns(tensor) && Truth(CallWith(is_contiguous_, tensor));
  }

  static bool Is(py::handle name, const char* text) {
    return PyUnicode_CompareWithASCIIString(name.ptr(), text) == 0;
  }

  static const Kernel& KernelOf(py::handle bound, int field) {
    return py::handle(Item(bound, field)).cast<const Kernel&>();
  }

  // Runs on the host if the tensors are there, or else on their device if it has kernels.
  bool Run(py::handle bound, int field, PyObject* const* inputs, size_t count, unsigned wanted,
           py::handle backend, Kernel::Outputs& outputs) const {
    if (KernelOf(bound, field).Run(library_, inputs, count, wanted, Is(backend, "sim"), outputs)) {
      return true;
    }
    py::tuple tensors(count);
    for (size_t k = 0; k < count; ++k) {
      if (!library_.Owns(inputs[k]) && (inputs[k] != Py_None || k == 0)) return false;
      tensors[k] = py::handle(inputs[k]);
    }
    const py::int_ mask(wanted);
    PyObject* arguments[] = {bound.ptr(), field == kBackward ? Py_True : Py_False, tensors.ptr(),
                             mask.ptr()};
    const py::object results = InvokeChecking(run_on_device_, arguments, std::size(arguments));
    if (results.is_none()) return false;
    size_t index = 0;
    for (const py::handle result : results) {
      if (!result.is_none()) outputs.at(index) = py::reinterpret_borrow<py::object>(result);
      ++index;
    }
    return true;
  }

  bool IsWatched() const {
    for (const py::object& watcher : watchers_) {
      if (Truth(Invoke(watcher))) return true;
    }
    for (const Flag& flag : flags_) {
      if (PyDict_GetItem(flag.variables.ptr(), flag.name.ptr()) != flag.usual_value.ptr())
        return true;
    }
    return false;
  }

  bool IsGradEnabled() const { return Truth(Invoke(is_grad_enabled_)); }

  bool AnyRequiresGrad(PyObject* const* tensors, size_t count) const {
    return std::any_of(tensors, tensors + count, [&](PyObject* tensor) {
      return library_.Owns(tensor) &&
             Truth(Checked(PyObject_GetAttr(tensor, requires_grad_.ptr())));
    });
  }

  ArrayLibrary library_;
  py::object choice_, bind_, link_, run_on_device_, is_grad_enabled_, is_contiguous_;
  Binding recent_[31];
  std::vector<py::object> watchers_;
  std::vector<Flag> flags_;
  py::object name_ = Checked(PyUnicode_InternFromString("name"));
  py::object requires_grad_ = Checked(PyUnicode_InternFromString("requires_grad"));
};

// This is a plain C function, because pybind11's dispatch would be a tenth of a small call.
template <py::object (Shortcut::*kMethod)(PyObject* const*), Py_ssize_t kArguments>
PyObject* Entry(PyObject* capsule, PyObject* const* args, Py_ssize_t count) {
  try {
    Require(count == kArguments, "wrong number of arguments");
    auto* shortcut = static_cast<Shortcut*>(PyCapsule_GetPointer(capsule, nullptr));
    return (shortcut->*kMethod)(args).release().ptr();
  } catch (const InvalidCall&) {
    Py_RETURN_NONE;
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const py::builtin_exception& error) {
    error.set_error();
  } catch (const std::out_of_range& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

template <class Function>
PyMethodDef Method(const char* name, Function function) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), METH_FASTCALL,
          nullptr};
}

}  // namespace

py::tuple MakeTorchShortcut(const py::object& hooks) {
  static PyMethodDef forward = Method("forward", Entry<&Shortcut::Forward, 3>);
  static PyMethodDef backward = Method("backward", Entry<&Shortcut::Backward, 5>);
  const py::capsule owner(new Shortcut(hooks), [](void* it) { delete static_cast<Shortcut*>(it); });
  return py::make_tuple(Checked(PyCFunction_New(&forward, owner.ptr())),
                        Checked(PyCFunction_New(&backward, owner.ptr())));
}

}  // namespace jumar
