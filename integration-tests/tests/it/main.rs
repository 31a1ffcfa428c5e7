//! Every test that drives the real `lazaret`, in one binary so that it links once.

#![cfg(test)]
#![cfg(target_os = "linux")]

mod actions;
mod agent;
mod clients;
mod compression;
mod console;
mod credentials;
mod customers;
mod deploy;
mod differential;
mod gateway;
mod governed;
mod judge;
mod learning;
mod logins;
mod manual;
mod monitor;
mod proxy;
mod sandbox;
mod stores;
mod stress;
mod tools;
