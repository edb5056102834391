//! A local server that takes webhooks, or refuses them.

use crate::lab::wait_for;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

pub const SECRET: &str = "s3cret-path";

#[derive(Clone)]
pub struct Post {
    /// The request's line and headers, in lower case.
    pub head: String,
    pub body: Value,
    pub answered: u16,
}

pub struct Hook {
    pub url: String,
    status: Arc<AtomicU16>,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl Hook {
    /// With the status 0, it hangs up without an answer.
    pub fn answering(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hooks/{SECRET}", listener.local_addr().unwrap());
        let hook = Self { url, status: Arc::new(status.into()), posts: Arc::default() };
        let (status, posts) = (hook.status.clone(), hook.posts.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some((head, body)) = read(&stream) else { continue };
                let answered = status.load(Ordering::SeqCst);
                posts.lock().unwrap().push(Post { head, body, answered });
                if answered != 0 {
                    let headers = "Location: /elsewhere\r\nContent-Length: 0\r\nConnection: close";
                    let _ = write!(stream, "HTTP/1.1 {answered} Status\r\n{headers}\r\n\r\n");
                }
            }
        });
        hook
    }

    pub fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    /// Waits for a post of which this holds.
    pub fn post(&self, holds: impl Fn(&Post) -> bool) -> Post {
        wait_for("a post", || self.posts().into_iter().find(&holds))
    }
}

fn read(stream: &TcpStream) -> Option<(String, Value)> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).ok()? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some((head, serde_json::from_slice(&body).unwrap_or_default()))
}
