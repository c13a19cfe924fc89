greet mailer
