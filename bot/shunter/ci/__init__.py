"""The library under the handlers: stored state, the pass, pure rules, messages and views."""
