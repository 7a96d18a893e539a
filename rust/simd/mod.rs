//! All code that depends on the instruction set, behind one dispatch.
//!
//! Every kernel has a portable twin that gives the same bits. `TREEWRIGHT_SIMD=off` forces the
//! twins, and `TREEWRIGHT_SIMD=avx2` shuts out AVX-512, which is how the tests hold whole fits on
//! all paths to each other.

/// Calls the best version of a kernel, from the modules `portable`, `avx2` and `neon` beside the
/// call. `dispatch!(avx512, kernel(..))` says that there is a module `avx512` too.
macro_rules! dispatch {
    ($kernel:ident $(::<$($generic:tt),*>)? ($($argument:expr),*)) => {
        dispatch!(avx2, $kernel $(::<$($generic),*>)? ($($argument),*))
    };
    ($widest:ident, $kernel:ident $(::<$($generic:tt),*>)? ($($argument:expr),*)) => {
        match $crate::simd::instruction_set() {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `instruction_set` has found the features that these kernels enable.
            $crate::simd::InstructionSet::Avx512 => unsafe { $widest::$kernel $(::<$($generic),*>)? ($($argument),*) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            $crate::simd::InstructionSet::Avx2 => unsafe { avx2::$kernel $(::<$($generic),*>)? ($($argument),*) },
            #[cfg(target_arch = "aarch64")]
            // SAFETY: as above.
            $crate::simd::InstructionSet::Neon => unsafe { neon::$kernel $(::<$($generic),*>)? ($($argument),*) },
            $crate::simd::InstructionSet::Portable => portable::$kernel $(::<$($generic),*>)? ($($argument),*),
        }
    };
}

/// Compiles some functions with all the features of [`InstructionSet::Avx512`].
#[cfg(target_arch = "x86_64")]
macro_rules! with_avx512 {
    ($($function:item)*) => {$(
        #[target_feature(enable = "avx2,popcnt,bmi1,bmi2,avx512f,avx512bw,avx512dq,avx512vl")]
        #[target_feature(enable = "avx512cd,avx512vbmi,avx512vbmi2,avx512vpopcntdq")]
        $function
    )*};
}

mod bin_set;
pub mod cuts;
pub mod histogram;
pub mod labels;
pub mod leaves;
pub mod math;
mod partition;
mod prefetch;
pub mod ranks;
pub mod thresholds;

use once_cell::race::OnceBox;

pub use bin_set::BinSet;
pub use partition::{partition_and_relabel, partition_by_sides};
pub use prefetch::prefetch;

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum InstructionSet {
    Portable,
    /// With POPCNT and BMI2.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// As Ice Lake and Zen 4 have it: F, BW, DQ, VL, CD, VBMI, VBMI2 and VPOPCNTDQ. The older
    /// processors that lack some of those also slow their clocks for wide vectors.
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

#[inline]
pub fn instruction_set() -> InstructionSet {
    static FOUND: OnceBox<InstructionSet> = OnceBox::new();
    *FOUND.get_or_init(|| Box::new(detect()))
}

#[cold]
fn detect() -> InstructionSet {
    let limit = std::env::var("TREEWRIGHT_SIMD").unwrap_or_default();
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        if limit != "off" && has!("avx2", "popcnt", "bmi1", "bmi2") {
            let is_wide = has!("avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512cd")
                && has!("avx512vbmi", "avx512vbmi2", "avx512vpopcntdq");
            let is_allowed = limit != "avx2";
            return if is_wide && is_allowed {
                InstructionSet::Avx512
            } else {
                InstructionSet::Avx2
            };
        }
    }
    #[cfg(target_arch = "aarch64")]
    if limit != "off" && std::arch::is_aarch64_feature_detected!("neon") {
        return InstructionSet::Neon;
    }
    InstructionSet::Portable
}

/// Runs plain code compiled for AVX2 or NEON. `kernel`, and all that it calls, must be
/// `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    dispatch!(call(kernel))
}

/// As [`vectorised`], with a further copy for AVX-512. That pays in long loops of arithmetic.
#[inline(always)]
pub fn widely_vectorised<T>(kernel: impl FnOnce() -> T) -> T {
    dispatch!(avx512, call(kernel))
}

/// Marks a loop whose body is already a vector's worth of work. Without it the compiler may
/// vectorise across the turns instead, by gathers and scatters that take several times as long.
#[inline(always)]
pub fn turn_by_turn() {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("", options(nomem, nostack, preserves_flags))
    }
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

#[cfg(target_arch = "x86_64")]
mod avx512 {
    with_avx512! {
        pub fn call<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod neon {
    #[target_feature(enable = "neon")]
    pub fn call<T>(kernel: impl FnOnce() -> T) -> T {
        kernel()
    }
}
