//! A link between an agent and its coordinator that can be cut or frozen, or can damage data.

use crate::lab::Lab;
use regex::bytes::Regex;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone, Default)]
pub struct Proxy {
    frozen: Arc<AtomicBool>,
    streams: Arc<Mutex<Vec<TcpStream>>>,
    arranged: Arc<Mutex<Option<(Mishap, Regex)>>>,
    /// It freezes once this much has gone to the coordinator.
    allowance: Arc<Mutex<Option<usize>>>,
    heard: Arc<Mutex<[Vec<u8>; 2]>>,
}

pub enum Mishap {
    Cut,
    Freeze,
    /// One bit changes.
    Spoil,
}

impl Proxy {
    /// Writes the agent's URL through this proxy to `file`.
    pub fn new(lab: &Lab, file: &str) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), lab.address());
        let own = listener.local_addr().unwrap().to_string();
        lab.write(file, lab.read("farm/agent.url").replace(&target, &own));
        let proxy = Self::default();
        let accepting = proxy.clone();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                if let Ok(far) = TcpStream::connect(&target) {
                    accepting.relay(&near, &far, 0);
                    accepting.relay(&far, &near, 1);
                }
            }
        });
        proxy
    }

    fn relay(&self, from: &TcpStream, to: &TcpStream, direction: usize) {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        to.set_nodelay(true).unwrap();
        self.streams.lock().unwrap().push(from.try_clone().unwrap());
        let proxy = self.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 16384];
            loop {
                let length = from.read(&mut buffer).unwrap_or(0);
                proxy.carry(&mut buffer[..length], direction);
                while proxy.frozen.load(Ordering::SeqCst) {
                    std::thread::sleep(Duration::from_millis(10));
                }
                if length == 0 || to.write_all(&buffer[..length]).is_err() {
                    return drop(to.shutdown(Shutdown::Both));
                }
            }
        });
    }

    fn carry(&self, bytes: &mut [u8], direction: usize) {
        let mut heard = self.heard.lock().unwrap();
        heard[direction].extend_from_slice(bytes);
        if self.allowance.lock().unwrap().take_if(|bytes| heard[0].len() > *bytes).is_some() {
            self.freeze(true);
        }
        drop(heard);
        let mut arranged = self.arranged.lock().unwrap();
        let Some(place) = arranged.as_ref().and_then(|(_, mark)| Some(mark.find(bytes)?.start()))
        else {
            return;
        };
        match arranged.take().unwrap().0 {
            Mishap::Cut => self.cut(),
            Mishap::Freeze => self.freeze(true),
            Mishap::Spoil => bytes[place] ^= 1,
        }
    }

    /// Strikes once, when this text comes by.
    pub fn arrange(&self, mishap: Mishap, mark: &str) {
        *self.arranged.lock().unwrap() = Some((mishap, Regex::new(mark).unwrap()));
    }

    pub fn freeze_after(&self, bytes: usize) {
        *self.allowance.lock().unwrap() = Some(bytes);
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen.load(Ordering::SeqCst)
    }

    /// All that has gone to the coordinator, and all that has come from it.
    pub fn heard(&self) -> [Vec<u8>; 2] {
        self.heard.lock().unwrap().clone()
    }

    /// While frozen, nothing passes: not even the end of a connection.
    pub fn freeze(&self, frozen: bool) {
        self.frozen.store(frozen, Ordering::SeqCst);
    }

    pub fn cut(&self) {
        self.streams
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}
