//! A request to the agent is passed on as it was read, and no made-up host is known.

#![no_main]

use lazaret_protocols::ssh::KnownHosts;
use lazaret_protocols::ssh::agent::{Request, commit_to_sign};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(request) = Request::read(data) else { return };
    match &request {
        Request::Bind(binding) => {
            let _ = (binding.is_signed(), binding.user_of_login(data, &binding.host_key));
            assert!(!KnownHosts::default().vouches_for(("host", 22), &binding.host_key, 0));
        }
        Request::SignCommit(commit) => {
            assert!(commit_to_sign(commit).is_err() || commit.starts_with(b"tree "));
        }
        Request::Other => return,
        Request::ListKeys | Request::Sign { .. } => {}
    }
    assert_eq!(Request::read(&request.to_bytes()).ok(), Some(request));
});
