//! The ways in which the engine declines to give an answer.

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    Invalid(String),
    #[error("the saved model is damaged: {0}")]
    Damaged(String),
    /// The message names what to lower.
    #[error("{0}")]
    OutOfMemory(String),
    #[error(
        "the engine met an impossible state. Either another thread changed the data during this \
         call, or this is a fault in treewright ({0})"
    )]
    Panicked(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Error::Damaged(error.to_string())
    }
}

/// Checks one property of a loaded model.
pub fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Damaged(fault.to_owned())) }
}
