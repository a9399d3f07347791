//! The state of the pod list, logs, transfers and the other tools.
