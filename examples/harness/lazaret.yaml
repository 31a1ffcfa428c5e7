version: 1

tasks:
  fix-bug:
    tools_only: true
    limits: {time: 30m, output: 10MiB}
    tools:
      run-tests:
        description: Runs the project's tests. It has no network, and cannot change the project.
        commands: ["python3 -m unittest ..."]
        files: {read: [.]}
        variables: {PYTHONHASHSEED: "[0-9]+"}
