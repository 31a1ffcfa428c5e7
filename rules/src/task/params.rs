//! A task's parameters.

use std::sync::Arc;

use super::Task;
use crate::error::{PolicyError, Result};
use crate::{KeyValues, Param, params};

impl Task {
    /// Whether it has `params` that still lack their values. Such a task can be shown and compared,
    /// but only what [`Self::with_params`] makes of it may be served.
    pub fn has_params(&self) -> bool {
        self.template.is_some()
    }

    /// The parameters that still lack their values.
    pub fn params(&self) -> &[Param] {
        self.template.as_ref().map_or(&[], |template| &template.params)
    }

    /// The values that it was made with.
    pub fn param_values(&self) -> &KeyValues {
        &self.values
    }

    /// The task for these values. One that has no parameters takes none, and stays as it is.
    pub fn with_params(self: &Arc<Self>, values: &KeyValues) -> Result<Arc<Self>, PolicyError> {
        match &self.template {
            Some(template) => template.instantiate(&self.name, values),
            None => params::check_values(&self.name, &[], values).map(|()| self.clone()),
        }
    }

    /// Those of a sandbox's values that it has a use for. A later policy may have dropped some.
    pub fn relevant_params(&self, values: &KeyValues) -> KeyValues {
        values.only(|name| self.params().iter().any(|param| param.name() == name))
    }
}
