#pragma once

#include <stdexcept>
#include <string>

namespace godwit {

/// An error that every rank throws at the same point, so that it can be printed once and the job
/// can end cleanly. Any other exception is one rank's own, and aborts the job.
class SharedError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A shared error that the user's input caused, found before any work is done.
class InputError : public SharedError {
 public:
  using SharedError::SharedError;
};

/// Runs `work`, and puts `subject` before the message of any `Error` that it throws.
template <class Error, class Work>
void naming(const std::string& subject, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(subject + ": " + error.what());
  }
}

}  // namespace godwit
