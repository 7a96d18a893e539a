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
pub mod ranks;

use once_cell::race::OnceBool;

pub use bin_set::BinSet;
pub use partition::{partition, partition_and_relabel, partition_by_sides};
pub use prefetch::prefetch;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum InstructionSet {
    Portable,
    /// With POPCNT and BMI2.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

#[inline]
pub fn instruction_set() -> InstructionSet {
    static HAS_VECTORS: OnceBool = OnceBool::new();
    let is_on = || !std::env::var("TREEWRIGHT_SIMD").is_ok_and(|value| value == "off");
    #[cfg(target_arch = "x86_64")]
    if HAS_VECTORS.get_or_init(|| {
        let has_bits = is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2");
        is_on()
            && has_bits
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("popcnt")
    }) {
        return InstructionSet::Avx2;
    }
    #[cfg(target_arch = "aarch64")]
    if HAS_VECTORS.get_or_init(|| is_on() && std::arch::is_aarch64_feature_detected!("neon")) {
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
    #[target_feature(enable = "avx2,popcnt,bmi1,bmi2")]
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
