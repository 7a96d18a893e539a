//! All code that depends on the instruction set, behind one dispatch.
//!
//! Every kernel has a portable twin that gives the same bits. `TREEWRIGHT_SIMD=off` forces the
//! twins, which is how the tests hold whole fits on both paths to each other.

/// Calls the best version of a kernel, from the modules of these names beside the call.
macro_rules! dispatch {
    ($kernel:ident($($argument:expr),*)) => {
        match $crate::simd::instruction_set() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `instruction_set` has found the features that these kernels enable.
            $crate::simd::InstructionSet::Avx2 => unsafe { avx2::$kernel($($argument),*) },
            #[cfg(target_arch = "aarch64")]
            // SAFETY: as above.
            $crate::simd::InstructionSet::Neon => unsafe { neon::$kernel($($argument),*) },
            $crate::simd::InstructionSet::Portable => portable::$kernel($($argument),*),
        }
    };
}

mod bin_set;
pub mod labels;
pub mod leaves;
pub mod math;
mod partition;
mod prefetch;

use once_cell::race::OnceBool;

pub use bin_set::BinSet;
pub use partition::{partition, partition_and_relabel};
pub use prefetch::prefetch;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum InstructionSet {
    Portable,
    /// With POPCNT.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

#[inline]
pub fn instruction_set() -> InstructionSet {
    static IS_OFF: OnceBool = OnceBool::new();
    if IS_OFF.get_or_init(|| std::env::var("TREEWRIGHT_SIMD").is_ok_and(|value| value == "off")) {
        return InstructionSet::Portable;
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        return InstructionSet::Avx2;
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        return InstructionSet::Neon;
    }
    InstructionSet::Portable
}

/// Runs plain code compiled for the widest vectors at hand. `kernel`, and all that it calls, must
/// be `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    dispatch!(call(kernel))
}

mod portable {
    #[inline(always)]
    pub fn call<T>(kernel: impl FnOnce() -> T) -> T {
        kernel()
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    #[target_feature(enable = "avx2,popcnt")]
    pub fn call<T>(kernel: impl FnOnce() -> T) -> T {
        kernel()
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    #[target_feature(enable = "neon")]
    pub fn call<T>(kernel: impl FnOnce() -> T) -> T {
        kernel()
    }
}
