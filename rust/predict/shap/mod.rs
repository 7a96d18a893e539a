//! Exact tree SHAP.
