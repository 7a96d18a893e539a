//! Buffers that parallel tasks borrow in turn.
//!
//! Rayon's `map_init` makes new ones for each piece of work, which for large buffers costs page
//! faults and memory. Here there are only as many as are in use at once.

use std::sync::Mutex;

pub struct BufferPool<T, F> {
    idle: Mutex<Vec<T>>,
    make: F,
}

impl<T, F: Fn() -> T> BufferPool<T, F> {
    pub fn new(make: F) -> Self {
        BufferPool { idle: Mutex::default(), make }
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let idle = || self.idle.lock().expect("no panic under the lock");
        let found = idle().pop();
        let mut buffers = found.unwrap_or_else(&self.make);
        let result = work(&mut buffers);
        idle().push(buffers);
        result
    }
}
