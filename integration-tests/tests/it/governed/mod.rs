//! Tools that are called from outside: through the admin API, and by MCP.

mod api;
mod calls;
mod caps;
mod files;
mod harness;
mod mcp;

use lazaret_integration_tests::{Origin, Reply, World};

const REAL_KEY: &str = "the-real-index-key";
const INDEX_URL: &str = "https://index.example.com/";

/// A package index that only the tool `install` may reach. `keys` are further keys of the task.
fn index_and_tools(world: &World, keys: &str) -> Origin {
    world.policy(&format!(
        "
        secrets: {{INDEX_KEY: {{from: 'env:INDEX_KEY', to: [index.example.com]}}}}
        tasks:
          build:
            tools:
              install:
                description: Fetches packages.
                commands: ['sh -c ...']
                spawns: [curl, cat, sleep]
                allow: [index.example.com]
                secrets: [INDEX_KEY]
              test:
                commands: ['sh -c ...', 'cat notes.txt']
                spawns: [curl, cat, sleep, head]
            {keys}"
    ));
    world.https("index.example.com", |_| Reply::ok("a package"))
}
