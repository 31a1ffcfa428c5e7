//! Real clients, started from an empty environment, against servers that insist on the real key.

/// Makes two tests of each `fn(&Scene)`: `under_run` and `through_serve`.
macro_rules! in_both_modes {
    ($($case:ident),+ $(,)?) => {$(
        mod $case {
            use crate::clients::scene::Scene;

            #[test]
            fn under_run() {
                Scene::under_run(super::$case);
            }

            #[test]
            fn through_serve() {
                Scene::through_serve(super::$case);
            }
        }
    )+};
}

mod agents;
mod git;
mod github;
mod gitlab;
mod http;
mod huggingface;
mod key_variables;
mod lfs;
mod models;
mod node;
mod packages;
pub(crate) mod scene;
mod stand_in;
mod streams;
